# Tool use: one call, several calls, no tool needed, and a tool that fails.
# Run it with: synth run tools --model MODEL -o FOLDER
job: generate
method: tools
n: 100
# tools: tools.json  # Your own schemas, or a dataset whose rows carry them, instead of the shipped ones.
