import pytest

GIF = b"GIF89a"


def test_an_image_is_a_data_file(project, server):
    (project.root / "a.gif").write_bytes(GIF)
    project.flow("steps: [{id: a, llm: {prompt: hello, images: [a.gif]}}]")
    for content, calls in [(GIF, 1), (GIF, 1), (GIF + b"more", 2)]:
        (project.root / "a.gif").write_bytes(content)
        project.run()
        assert len(server.requests) == calls


def test_a_url_is_passed_on(model, server):
    url = f"{server.url}/cat.png"
    model.ask(images=[url])
    (request,) = server.requests
    assert request.prompt == [
        {"type": "text", "text": "hello"},
        {"type": "image_url", "image_url": {"url": url}},
    ]


@pytest.mark.parametrize("name", ["missing.png", "reach-flow.yaml"])
def test_what_is_no_image_is_named_and_not_sent(direct, server, name):
    assert name in direct.error(images=[name]).message and server.requests == []
