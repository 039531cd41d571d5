def test_a_check_that_says_no_just_after_a_timeout_does_not_resend(project, server):
    server.reply = server.hang
    project.flow("""
        steps:
          - id: pay
            http: {url: "{{ env.URL }}", json: 1}
            timeout: 500ms
            retry: {max_attempts: 2, delay: 1ms}
            once: {check: test -e paid}
    """)
    project.run(code=3)
    project.write("paid", "")
    project.run()
    assert len(server.requests) == 1
