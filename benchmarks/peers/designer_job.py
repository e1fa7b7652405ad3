"""The job in NeMo Data Designer. Started by benchmarks.side_by_side, which switches its telemetry off."""

import data_designer.config as dd
import pandas as pd
from data_designer.interface import DataDesigner

from benchmarks.peers.job import SHOWN_IN_JINJA, VERDICT_BODY, Job, Verdict

TUNED_MODEL = {"max_parallel_requests": 256}
TUNED_RUN = {"jinja_rendering_engine": "native"}

job = Job.given()


def model(alias: str, **parameters: object) -> dd.ModelConfig:
    inference = dd.ChatCompletionInferenceParams(**parameters, **(TUNED_MODEL if job.tuned else {}))
    return dd.ModelConfig(
        alias=alias,
        model=job.model,
        provider="simulated",
        inference_parameters=inference,
        skip_health_check=job.tuned,
    )


config = dd.DataDesignerConfigBuilder([model("writer"), model("judge", extra_body=VERDICT_BODY)])
config.with_seed_dataset(dd.DataFrameSeedSource(df=pd.DataFrame(job.rows)))
if job.generate:
    config.add_column(dd.LLMTextColumnConfig(name="answer", prompt="{{ question }}", model_alias="writer"))
config.add_column(
    dd.LLMStructuredColumnConfig(
        name="verdict",
        system_prompt=job.rubric,
        prompt=SHOWN_IN_JINJA,
        output_format=Verdict,
        model_alias="judge",
    )
)
provider = dd.ModelProvider(name="simulated", endpoint=job.url, api_key="OPENAI_API_KEY")
designer = DataDesigner(job.folder, model_providers=[provider])
designer.set_run_config(dd.RunConfig(otel_metrics_port=None, **(TUNED_RUN if job.tuned else {})))
job.write(designer.create(config, num_records=len(job.rows)).load_dataset().to_dict("records"))
