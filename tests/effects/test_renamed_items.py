def test_an_item_that_returns_after_its_step_was_renamed_is_not_sent_again(project):
    project.flow("""
        inputs: {to: {type: list}}
        steps: [{id: send, for_each: "{{ inputs.to }}", once: true, run: "echo {{ item }} >> log"}]
    """)
    project.run("-i", "to=a")
    project.edit("w.yaml", "id: send", "id: mail")
    project.run("-i", "to=b", code=3)
    project.cli("resolve", "abc", "mail", "--retry")
    project.run()
    assert [each["step"] for each in project.run("-i", "to=a,b,c", code=3)["waiting"]] == ["mail[a]"]
    assert project.lines() == ["a", "b", "c"]
