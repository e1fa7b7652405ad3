# The system turn against the user, and instructions planted in quoted text.
# Run it with: synth run conflicts --model MODEL -o FOLDER
job: generate
method: behaviour
behaviour: conflicts  # Or your own copy of seeds/behaviours/conflicts.yaml.
n: 100
