# Vague requests that get one specific question back, and clear ones that get an answer.
# Run it with: synth run clarification --model MODEL -o FOLDER
job: generate
method: behaviour
behaviour: clarification  # Or your own copy of seeds/behaviours/clarification.yaml.
n: 100
