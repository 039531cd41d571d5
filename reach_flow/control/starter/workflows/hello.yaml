# reach-flow run workflows/hello.yaml --session first
# Then add a file to data/ and run the same command: only the new file is counted.
description: Count the words in each text file, and write a table.

inputs:
  folder: {type: path, default: data}

steps:
  - id: notes
    files: "{{ inputs.folder }}/*.txt"

  - id: words
    for_each: "{{ steps.notes.output }}"
    as: note
    max_concurrent: 4
    run: wc -w < {{ note }}
    parse: json

  - id: table
    write: {path: out/words.csv, data: "{{ steps.words.rows }}"}

outputs:
  words: "{{ steps.words.output | sum }}"
  table: "{{ steps.table.output }}"
