"""The job in distilabel, whose steps send a batch at a time and wait for its slowest call."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator

from distilabel.models import OpenAILLM
from distilabel.pipeline import Pipeline
from distilabel.steps import LoadDataFromDicts, StepResources
from distilabel.steps.tasks import TextGeneration

from benchmarks.peers.job import SHOWN_IN_JINJA, VERDICT_BODY, Job

BATCH, REPLICAS = 1000, 2  # When tuned. Smaller batches leave slots idle, and more replicas gain nothing.


def build(job: Job) -> Pipeline:
    def llm(**arguments: object) -> OpenAILLM:
        return OpenAILLM(model=job.model, base_url=job.url, generation_kwargs=arguments)

    tuning = {"input_batch_size": BATCH, "resources": StepResources(replicas=REPLICAS)} if job.tuned else {}
    with Pipeline(name="benchmark", cache_dir=job.folder) as pipeline:
        last = LoadDataFromDicts(data=job.rows, **({"batch_size": BATCH} if job.tuned else {}))
        if job.generate:
            last >>= TextGeneration(
                llm=llm(),
                input_mappings={"instruction": "question"},
                output_mappings={"generation": "answer"},
                **tuning,
            )
        last >> TextGeneration(
            llm=llm(extra_body=VERDICT_BODY),
            system_prompt=job.rubric,
            template=SHOWN_IN_JINJA,
            columns=["question", "answer"],
            **tuning,
        )
    return pipeline


def with_verdicts(rows: Iterable[dict]) -> Iterator[dict]:
    for row in rows:
        with contextlib.suppress(TypeError, ValueError):  # No reply, or half of one.
            yield {**row, "verdict": json.loads(row["generation"])}


if __name__ == "__main__":
    job = Job.given()
    if job.tuned:
        os.environ["DISTILABEL_LOG_LEVEL"] = "WARNING"  # Otherwise every call is logged.
    job.write(with_verdicts(build(job).run()["default"]["train"].to_list()))
