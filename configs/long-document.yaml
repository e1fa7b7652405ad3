# Questions that need two distant parts of a document.
# Run it with: synth run long-document --model MODEL -o FOLDER
job: generate
method: behaviour
behaviour: long-document  # Or your own copy of seeds/behaviours/long-document.yaml.
n: 100
# from: handbook/  # Your own documents, instead of the shipped ones.
