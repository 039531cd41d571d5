# reach-flow run workflows/ask-documents.yaml --model openai/gpt-4o-mini -i question="What does --keep do?"
description: Answer a question from a folder of documents, naming the files that the answer comes from.

inputs:
  question: {type: string}
  folder: {type: path, default: docs}

steps:
  - id: answer
    agent:
      system: Answer only from the files in {{ inputs.folder }}. Search first, then read what looks right.
      prompt: "{{ inputs.question }}"
      tools: [list_files, search_files, read_file]
      allow: {read: ["{{ inputs.folder }}"]}
      max_iterations: 15
    sources: ["{{ inputs.folder }}"]
    output_schema:
      type: object
      properties:
        answer: {type: string}
        files: {type: array, items: {type: string}}
      required: [answer, files]
