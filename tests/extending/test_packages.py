import pytest


@pytest.fixture
def project(project):
    project.env["PYTHONPATH"] = str(project.root / "site")
    project.write("site/loud-1.0.dist-info/METADATA", "Name: loud\nVersion: 1.0\n")
    project.write(
        "site/loud-1.0.dist-info/entry_points.txt",
        """
        [reach_flow.tools]
        twice = loud:twice
        [reach_flow.kinds]
        shout = loud:Shout
        broken = absent:Kind
        """,
    )
    project.write(
        "site/loud.py",
        """
        from reach_flow import tool
        from reach_flow.core.kind import Basis, Outcome, StepKind

        @tool
        def twice(text: str):
            open("log", "a").write("called\\n")
            return text * 2

        class Shout(StepKind, frozen=True, kw_only=True):
            shorthand = "text"
            text: str

            def basis(self, ctx):
                return Basis({"its text": self.text})

            async def run(self, ctx):
                return Outcome(self.text.upper())
        """,
    )
    return project


def test_a_package_adds_a_kind_and_a_tool_whose_version_counts(project):
    steps = [
        {"id": "a", "shout": "ho"},
        {"id": "b", "tool": "twice", "with": {"text": "{{ steps.a.output }}"}},
    ]
    project.flow({"steps": steps, "outputs": {"b": "{{ steps.b.output }}"}})
    assert project.run()["output"] == project.run()["output"] == {"b": "HOHO"}
    project.edit("site/loud-1.0.dist-info/METADATA", "1.0", "1.1")
    project.run()
    assert project.lines() == ["called"] * 2


def test_a_broken_kind_names_its_package(project):
    project.flow({"steps": [{"id": "a", "broken": 1}]})
    project.cli("run", "w.yaml", code=2)
    assert "`broken` of the package loud 1.0" in project.stderr


def test_an_ordinary_run_does_not_search_packages(project):
    project.flow({"steps": [{"id": "a", "steps": [{"id": "b", "set": 1}]}]})
    project.cli("run", "w.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "reach_flow.steps.packages" in project.stderr
    assert "importlib.metadata" not in project.stderr
