"""How each agent's model starts one of that agent's own sub-agents."""

from moorage.ops.scripted.steps import Call

HELP = {"description": "Help", "prompt": "help out", "run_in_background": False}
SUB_AGENTS = {
    # Over ACP it allows only those that cannot change anything.
    "gemini": Call("invoke_agent", {"agent_name": "codebase_investigator", "prompt": "help out"}),
    "qwen": Call("agent", HELP | {"subagent_type": "general-purpose"}),
    "claude-acp": Call("Agent", HELP),
    "codex-acp": Call("spawn_agent", {"task_name": "help", "message": "help out"}, "collaboration"),
}


def spawn(agent, prompt, name="helper"):
    if agent == "codex":
        return Call("spawn_agent", {"task_name": name, "message": prompt}, "collaboration")
    given = {"description": name, "prompt": prompt}
    if agent == "claude":
        return Call("Agent", given | {"subagent_type": "general-purpose"})
    return Call("task", given | {"subagent_type": "general"})


def script_a_sub_agent(script, agent, *work):
    if agent == "gemini":
        report = {"SummaryOfFindings": "None.", "ExplorationTrace": [], "RelevantLocations": []}
        work = [Call("complete_task", {"report": report})]
    script.on("delegate", SUB_AGENTS[agent])
    script.on("help out…", *work)
