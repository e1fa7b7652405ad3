"""The job in Curator. Started by benchmarks.side_by_side, which switches its telemetry off."""

from bespokelabs import curator

from benchmarks.peers.job import SHOWN, Job, Verdict

TUNED = {"max_concurrent_requests": 256, "max_requests_per_minute": 10**8, "max_tokens_per_minute": 10**11}

job = Job.given()
RUBRIC = job.rubric  # Curator hashes what a prompt function refers to, so that is not the whole job.


class Answerer(curator.LLM):
    def prompt(self, row):
        return row["question"]

    def parse(self, row, response):
        return {**row, "answer": response}


class Judge(curator.LLM):
    response_format = Verdict

    def prompt(self, row):
        return [{"role": "system", "content": RUBRIC}, {"role": "user", "content": SHOWN.format(**row)}]

    def parse(self, row, response):
        return {**row, "verdict": response.model_dump()}


rows = job.rows
for step in (Answerer, Judge) if job.generate else (Judge,):
    parameters = {"base_url": job.url} | (TUNED if job.tuned else {})
    rows = step(model_name=job.model, backend="openai", backend_params=parameters)(rows).dataset
job.write(rows.to_list())
