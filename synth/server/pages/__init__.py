"""The page of `synth serve`: views of runs, rows, spot checks and gold."""
