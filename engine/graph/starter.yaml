# A graph is some nodes, and the edges that say which follows which.
#   Check it:     mimir-tui graphs check NAME.yaml --input "a text"
#   Rehearse it:  mimir-tui run NAME.yaml --input "a text" --dry-run
#   For each row: mimir-tui run NAME.yaml --each rows.csv --output results.csv
name: "NAME"
entry: draft        # the node that runs first
output_key: answer  # the key that holds the run's result

nodes:
  # An llm node calls a model once. {input} is the run's input. {subject} would be that member of it, or that column.
  - id: draft
    type: llm
    prompt: |
      Answer in three sentences: {input}
    config:
      output_key: answer  # later nodes read the reply as {answer}

  # This waits until you approve, edit or reject the answer. Take it out, with its edge, for a graph that runs alone.
  - id: check
    type: human_approval
    prompt: Is this answer good?
    config:
      value_key: answer

  # To keep the answer in a file, take the marks off these lines, and lead check to save, and save to END.
  # - id: save
  #   type: call
  #   config:
  #     operation: write
  #     arguments: {file_path: answer.md, contents: "{answer}"}

# Two edges from one node run side by side. A router node chooses between targets, and a map node repeats for a list.
edges:
  - {from: draft, to: check}
  - {from: check, to: END}
