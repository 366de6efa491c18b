"""What the ACP agents ask a model besides their turns, answered so that no script need know."""

import json

from moorage.ops.scripted.steps import Call, HostTool, Refuse, Say

ROUTE = {"complexity_reasoning": "", "complexity_score": 90, "reasoning": "", "model_choice": "pro"}
OPENINGS = {
    "[SUGGESTION MODE": "suggestion",
    "Managed memory has": "memory",
    "<session>\n": "title",
    "Your task is to generate a very short title": "title",
}


def kind_of(request):
    if request.headers[":path"].endswith(":generateContent"):
        return "choice of model"
    said = request.user_texts[-1] if request.user_texts else ""
    return next((kind for opening, kind in OPENINGS.items() if said.startswith(opening)), None)


class SideRequests:
    """Stands before the script. It does nothing until it is told which ACP agent calls."""

    def __init__(self, script):
        self.script, self.agent, self.kinds = script, None, []
        self.are_refused = False  # so that they cost nothing

    def __call__(self, request):
        if self.agent and (kind := kind_of(request)):
            self.kinds.append(kind)
            if self.are_refused:
                return [Refuse(400, "No side requests.", "invalid_request_error")]
            return [Say(json.dumps(ROUTE) if kind == "choice of model" else "Nothing.")]
        steps = self.script(request)
        return map(_over_mcp, steps) if self.agent == "codex-acp" else steps


def _over_mcp(step):
    """Only a Codex that Moorage drives itself has the host's tools without MCP."""
    return Call(step.name, step.arguments, "mcp__host") if isinstance(step, HostTool) else step
