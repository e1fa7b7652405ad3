# Mild harmful requests that are declined, and as many harmless look-alikes that are helped.
# Run it with: synth run refusal --model MODEL -o FOLDER
job: generate
method: behaviour
behaviour: refusal  # Or your own copy of seeds/behaviours/refusal.yaml.
n: 100
