"""How each agent's model starts one of that agent's own sub-agents."""

from moorage.ops.scripted.steps import Call


def spawn(agent, prompt, name="helper"):
    if agent == "codex":
        return Call("spawn_agent", {"task_name": name, "message": prompt}, "collaboration")
    given = {"description": name, "prompt": prompt}
    if agent == "claude":
        return Call("Agent", given | {"subagent_type": "general-purpose"})
    return Call("task", given | {"subagent_type": "general"})
