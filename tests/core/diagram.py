"""The state diagram of docs/lifecycle.md, drawn by watching the real core.

`python -m tests.core.diagram` prints it. A tour is a list of causes; an arrow is a change of phase seen after one.
"""

from itertools import pairwise

from tests.core.stage import Stage
from tests.support.broker import Reply


def _tours(stage, it):
    broker = stage.broker

    def accepted(verb, action):
        return lambda: (broker.slow(verb), action())

    def ends(*failing):
        def end():
            for job in broker.jobs.values():
                job.fails = job.verb in failing
            broker.finish()
            stage.run(3)

        return end

    def refused(verb, action):
        return lambda: (broker.script(verb, Reply(403)), action())

    create = ("request sent", accepted("provision", it.create))
    ready = [create, ("succeeded", ends())]
    update = ("edit", accepted("update", lambda: it.edit(plan="large")))
    delete = ("delete, disable", accepted("deprovision", it.delete))
    disable = ("delete, disable", accepted("deprovision", lambda: it.edit(disabled=True)))
    broken = ("5xx, timeout, failed", lambda: (broker.script("provision", Reply(500)), it.create()))
    return [
        [*ready, update, ("succeeded", ends())],
        [*ready, update, ("failed", ends("update")), ("edit, retry", lambda: it.post("retry"))],
        [*ready, disable, ("gone", ends()), ("enable", lambda: it.edit(disabled=False))],
        [create, delete, ("gone", lambda: (ends()(), ends()()))],
        [
            *ready,
            ("refused", refused("deprovision", it.delete)),
            ("cancel-deletion, enable", lambda: it.post("cancel-deletion")),
        ],
        [
            ("rejected", refused("provision", it.create)),
            ("edit, retry", accepted("provision", lambda: it.post("retry"))),
        ],
        [broken, ("orphan gone, attempts left", accepted("provision", lambda: stage.run(2)))],
        [
            create,
            ("5xx, timeout, failed", accepted("deprovision", ends("provision"))),
            ("orphan gone, none left", ends()),
        ],
    ]


def text():
    arrows = {}
    with Stage() as stage:
        count = len(_tours(stage, stage.instance()))
    for index in range(count):
        with Stage() as stage:
            stage.register()
            it, phases = stage.instance(), ["[*]"]
            for cause, step in _tours(stage, it)[index]:
                step()
                seen = ["[*]", *("[*]" if event.type == "ResourceDeleted" else event.phase for event in it.history)]
                for before, after in pairwise(seen[len(phases) - 1 :]):
                    if before != after:
                        arrows.setdefault((before, after), "PUT" if before == "[*]" else cause)
                phases = seen
    lines = [f"    {before} --> {after}: {cause}" for (before, after), cause in arrows.items()]
    return "\n".join(["```mermaid", "stateDiagram-v2", *lines, "```"])


if __name__ == "__main__":
    print(text())
