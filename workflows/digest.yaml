# reach-flow run workflows/digest.yaml -i 'urls=["https://example.com/"]' --model openai/gpt-4o-mini
description: Fetch web pages, summarise each one and write a digest in Markdown.

inputs:
  urls: {type: list, description: The pages to read.}

steps:
  - id: pages
    for_each: "{{ inputs.urls }}"
    max_concurrent: 4
    retry: 3
    http: {url: "{{ item }}", extract: text}

  - id: summaries
    for_each: "{{ steps.pages.output }}"
    llm:
      prompt: "Summarise this page in two sentences:\n\n{{ item | truncate(20000) }}"
      max_tokens: 300

  - id: save
    write:
      path: out/digest.md
      data: |
        # Digest
        {% for url in inputs.urls %}

        ## <{{ url }}>

        {{ steps.summaries.output[loop.index0] }}
        {% endfor %}

outputs:
  file: "{{ steps.save.output }}"
