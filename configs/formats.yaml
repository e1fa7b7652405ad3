# Requests with strict formats. Code checks each reply before the judge is paid.
# Run it with: synth run formats --model MODEL -o FOLDER
job: generate
method: behaviour
behaviour: formats  # Or your own copy of seeds/behaviours/formats.yaml.
n: 100
