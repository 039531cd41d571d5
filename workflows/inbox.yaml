# reach-flow run workflows/inbox.yaml --model openai/gpt-4o-mini
description: Each night, summarise the text files in inbox/ and move them to done/.

schedule: "30 2 * * *"

steps:
  - id: found
    files: inbox/*.txt

  # A file that fails stays in the inbox, and does not stop the others.
  - id: handle
    for_each: "{{ steps.found.output }}"
    as: file
    steps:
      - id: text
        read: "{{ file }}"
      - id: summary
        llm:
          prompt: "Summarise this in two sentences:\n\n{{ steps.text.output | truncate(20000) }}"
          max_tokens: 300
      - id: save
        write:
          path: "out/inbox/{{ session.tick | date }}/{{ file | stem }}.md"
          data: "{{ steps.summary.output }}"
      # After a crash this may run again, when the file has already gone.
      - id: move
        run: |
          mkdir -p done/{{ session.tick | date }}
          if [ -e {{ file }} ]; then mv {{ file }} done/{{ session.tick | date }}/; fi

outputs:
  files: "{{ steps.found.output | length }}"
