# reach-flow run workflows/planner.yaml --model openai/gpt-4o-mini -i goal="Compare effects and approvals."
description: A planner splits a goal into questions, and a sub-agent looks into each, side by side.

inputs:
  goal: {type: string}
  folder: {type: path, default: docs}

tools:
  research:
    description: Have a researcher answer one narrow question from the documents. Ask several at once.
    parameters:
      question: {type: string, description: A question that makes sense by itself.}
    agent:
      system: Answer in at most five sentences, from the files in {{ inputs.folder }}.
      prompt: "{{ question }}"
      tools: [search_files, read_file]
      allow: {read: ["{{ inputs.folder }}"]}

steps:
  - id: plan
    agent:
      system: Split the goal into a few questions for your researchers, then write a report from their answers.
      prompt: "{{ inputs.goal }}"
      tools: [research]
    sources: ["{{ inputs.folder }}"]
