"""Small trained scorers, and the filters that go by them or by perplexity."""
