"""Random workflows whose result is a function of their text and their data, and random changes to them."""

import copy
import json
import re

EFFECTS_LOG = "effects.log"
PLAIN_KINDS = ["set", "llm", "calc", "cat", "read", "sources", "files", "hide", "peek", "write", "create"]
PLAIN_KINDS += ["redirect", "redirect", "effect", "effect", "flaky", "always", "scratch"]
CHANGES = ["toggle", "insert", "remove", "rename", *["undo", "data", "items"] * 2, *["edit"] * 3]
NEEDS_A_FILE = ["append", "append", "modify", "remove", "look", "look_unnamed"]
FILE_KINDS = ["write", "create", "redirect", "scratch", "effect", "modify", *NEEDS_A_FILE]
CHANGING_KINDS = ("append", "modify", "remove", "scratch")
# Later steps read what these leave on disk, so a clean run differs if one is dropped.
FIXED_KINDS = ("hide", "write", "create", "redirect")


class Job:
    def __init__(self, random, kinds=None):
        self.random = random
        self.count = 0
        any_kinds = [*PLAIN_KINDS, "write", "write", "create", "hide", *NEEDS_A_FILE]
        self.kinds = kinds or random.choice([any_kinds, FILE_KINDS])
        self.data = {"a": "1", "b": "2"}
        self.items = ["p", "q", "r"]
        self.steps = self.block(random.randint(3, 7), depth=0)
        self.earlier = []

    def block(self, size, depth):
        return [self.new_step(depth) for _ in range(size)]

    def new_step(self, depth):
        random = self.random
        self.count += 1
        step = {"id": f"s{self.count}", "tag": f"t{self.count}", "version": 0, "on": True}
        step["pick"] = random.randrange(1000)
        if depth < 2 and random.random() < 0.25:
            step["kind"] = random.choice(["loop", "loop", "wide_loop", "group", "repeat"])
            step["steps"] = self.block(random.randint(1, 3), depth + 1)
        else:
            step["kind"] = random.choice(self.kinds)
        return step

    def blocks(self, steps=None, depth=0):
        steps = self.steps if steps is None else steps
        yield steps, depth
        for step in steps:
            yield from self.blocks(step["steps"], depth + 1) if "steps" in step else ()

    def change(self, suspects=()):
        """Make one random change, more likely to a step whose id is in `suspects`, and say what it was."""
        random = self.random
        what = random.choice(CHANGES)
        if what == "undo" and self.earlier:
            self.steps, self.data, self.items = self.earlier.pop()
            return what
        self.earlier.append(copy.deepcopy((self.steps, self.data, self.items)))
        block, depth = random.choice(list(self.blocks()))
        step = random.choice(block)
        aimed = [(*place, each) for place in self.blocks() for each in place[0] if each["id"] in suspects]
        if aimed and random.random() < 0.7:
            block, depth, step = random.choice(aimed)
        is_droppable = not any(
            each["kind"] in FIXED_KINDS for steps, _ in self.blocks([step]) for each in steps
        )
        if what == "toggle" and is_droppable:
            step["on"] = not step["on"]
        elif what == "insert":
            block.insert(random.randint(0, len(block)), self.new_step(depth))
        elif what == "remove" and is_droppable and len(block) > 1:
            block.remove(step)
        elif what == "rename" and is_droppable:
            step["id"] += "x"
        elif what == "data":
            name = random.choice("abc")
            self.data[name] = str(random.randrange(3))
            if name == "c" and random.random() < 0.4:
                del self.data[name]
        elif what == "items":
            self.items = random.sample("pqrs", random.randint(0, 3))
        else:
            what, step["version"] = "edit", step["version"] + 1
        return f"{what} {step['id']}"

    def file_changers(self):
        return {step["id"] for block, _ in self.blocks() for step in block if step["kind"] in CHANGING_KINDS}

    def steps_to_rerun(self):
        """Mostly none. Never an effect, which would then rightly happen again."""
        plain = [step for step in self.steps if "steps" not in step and step["kind"] != "effect"]
        return [self.random.choice(plain)["id"]] if plain and self.random.random() < 0.2 else []

    def files(self):
        steps = _Writer().block(self.steps, [], [], "")
        workflow = {
            "defaults": {"shell": "sh -e"},
            "steps": [{"id": "items", "read": "items.json"}, *steps],
            "outputs": {step["id"]: f"{{{{ steps.{step['id']}.output }}}}" for step in self.steps},
        }
        data = {f"data/{name}.txt": text for name, text in self.data.items()}
        return {"w.yaml": json.dumps(workflow, indent=1), "items.json": json.dumps(self.items), **data}


class _Writer:
    wide_loops = 0
    """Around the step being written."""

    def block(self, steps, outputs, files, place):
        """`outputs` and `files` are those of the earlier steps. `place` tells items and rounds apart."""
        outputs, files, written = list(outputs), list(files), []
        for step in steps:
            body = self.container if "steps" in step else self.plain
            written.append({"id": step["id"], "when": step["on"], **body(step, outputs, files, place)})
            outputs.append(step["id"])
        return written

    def container(self, step, outputs, files, place):
        name, keys = step["tag"], {}
        if step["kind"] == "repeat":
            keys = {"repeat": {"until": "last is not none" if step["version"] % 2 else "true", "max": 2}}
            # A round's last output is never null, and the rounds write to different files.
            inner = self.block(step["steps"], outputs, files, place + "{{ 1 if last else 0 }}")
            if any(each["kind"] == "repeat" for each in step["steps"]):
                return {"steps": self.block(step["steps"], outputs, files, place)}
            return keys | {"steps": [*inner, {"id": f"{step['id']}_end", "set": 1}]}
        if step["kind"] != "group":
            keys = {"for_each": "{{ steps.items.output }}", "as": name}
            place += f"{{{{ {name} }}}}"
        if step["kind"] == "wide_loop":
            # Items that run side by side have no order in which to change a shared file.
            keys["max_concurrent"], files = 3, [file | {"shared": True} for file in files]
        elif step["kind"] == "loop":
            files = [file | {"in_loop": True} for file in files]
        self.wide_loops += step["kind"] == "wide_loop"
        inner = self.block(step["steps"], outputs, files, place)
        self.wide_loops -= step["kind"] == "wide_loop"
        return keys | {"steps": inner}

    def plain(self, step, outputs, files, place):
        kind, pick, own = step["kind"], step["pick"], f"{step['tag']}{place}"
        text = f"{own}.{step['version']}"
        if outputs and pick % 3:
            text += f"-{{{{ steps.{outputs[pick % len(outputs)]}.output | string | length }}}}"
            text += f"-{{{{ (steps.{outputs[pick % len(outputs)]}.output | string)[-12:] }}}}"
        data, path = f"data/{'ab'[pick % 2]}.txt", f"out/{'loose-' * (kind == 'redirect')}{own}.txt"
        if kind in FIXED_KINDS:
            files.append({"path": f"hidden/{own}" if kind == "hide" else path, "is_hidden": kind == "hide"})
        if kind == "peek" or kind in NEEDS_A_FILE:
            return self.on_a_file(kind, pick, files, text)
        if kind == "scratch":
            return self.with_scratch_file(step, own, text)
        mark = f"echo {own} >> {EFFECTS_LOG}; echo done"
        check = {"check": f"grep -qx {own} {EFFECTS_LOG} && echo done"}
        return {
            "set": {"set": text},
            "llm": {"llm": text},
            "calc": {"run": f"echo {text}"},
            "cat": {"run": f"cat {data}; echo {text}"},
            "read": {"read": data},
            "sources": {"run": f"cat data/*; echo {text}", "sources": ["data/*"]},
            "files": {"files": "data/*"},
            "hide": {"run": f"d=hidden; echo {text} > $d/{own}"},
            "write": {"write": {"path": path, "data": f"{text}\n"}},
            "create": {"run": f"echo {text} > {path}", "creates": [path]},
            "redirect": {"run": f"echo {text} > {path}"},
            "effect": {"run": f": {text}; {mark}", "once": check if pick % 2 else True},
            "flaky": {"run": f"echo {text}; exit {step['version'] % 2}", "on_error": "continue"},
            "always": {"run": f"cat {data}", "rerun": "always"},
        }[kind]

    def with_scratch_file(self, step, own, text):
        """Items and rounds take turns on one file. An edit changes only the step that reads it."""
        path = f"out/scratch-{own if self.wide_loops else step['tag']}.txt"
        writers = [
            {"write": {"path": path, "data": own}},
            {"run": f"echo {own} > {path}"},
            {"run": f"echo {own} > {path}", "creates": [path]},
        ]
        writer, reader = writers[step["pick"] // 3 % 3], {"run": f"cat {path}; echo {text}"}
        return {"steps": [{"id": f"{step['id']}_write", **writer}, {"id": f"{step['id']}_read", **reader}]}

    def on_a_file(self, kind, pick, files, text):
        changes = kind in CHANGING_KINDS
        fitting = [file for file in files if file["is_hidden"] == (kind == "peek")]
        fitting = [file for file in fitting if not (changes and file.get("shared"))]
        if not fitting:
            return {"run": f"echo {text}"}
        file = fitting[pick % len(fitting)]
        path, (folder, name) = file["path"], file["path"].split("/")
        # Items are taken to be independent: one that reads what another has changed must name the file.
        if kind == "look_unnamed" and (file.get("in_loop") or "loose" in path):
            kind = "look"
        # A file that no step declares is changed at least once, and by items in no set order.
        if "loose" in path and changes and file.get("in_loop"):
            kind = "look"
        if "loose" in path and kind == "modify":
            mark = re.sub("{{.*?}}", "", text)
            return {"run": f"grep -qF +{mark}+ {path} || sed -i s/$/+{mark}+/ {path} || true"}
        return {
            "append": {"write": {"path": path, "data": text, "append": True}},
            "modify": {"run": f'echo {text} >> {path}; [ -z "$PROMISE_FAILS" ]'},
            "remove": {"run": f"rm -f {path}"},
            "look": {"run": f"cat {path} || echo none"},
        }.get(kind) or {"run": f"d={folder}; cat $d/{name} || echo none"}
