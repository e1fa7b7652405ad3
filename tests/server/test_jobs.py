def test_skeleton(service):
    up = service.upload([{"prompt": "What is the capital of France?", "response": "It is Paris."}])
    job = service.run(job="judge", files=[up], judge="openai/judge")
    assert job["summary"]["kept"] == 1
    assert service.client.get("/jobs").json()[0]["id"] == job["id"]
    assert service.client.get("/openapi.json").status_code == 200
