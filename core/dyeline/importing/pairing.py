"""Joins what a model asked for, what a tool's span says, and what the next prompt holds."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

from dyeline.importing.outline import Call
from dyeline.model import Message, ModelReply, ToolCall
from dyeline.span import Span


def restore_calls(calls: list[Call]) -> None:
    """Some instrumentations leave the calls out of a reply, and the next prompt then shows them."""
    models = [call.span for call in calls if call.span.kind == "model"]
    for span, later in pairwise(models):
        sent = len(span.messages)
        if span.reply and not span.reply.calls and 0 < sent < len(later.messages):
            said = later.messages[sent]
            if (
                said.calls
                and said.text == span.reply.text
                and later.messages[:sent] == span.messages
            ):
                span.reply = ModelReply(said.text, said.calls)


def paired(calls: list[Call], log: Sequence[Message] = ()) -> list[Call]:
    """With each tool call as complete as the run allows. `log` is the whole conversation, if known.

    In a run with no tool span, the calls that models asked for stand in for them.
    """
    tools = [call.span for call in calls if call.span.kind == "tool"]
    if tools and not any(span.result is None or _is_unnamed(span) for span in tools):
        return calls
    answers = _answers([log] if log else [call.span.messages for call in calls])
    waiting: dict[str, list[tuple[ToolCall, str | None]]] = defaultdict(list)
    found = []
    for call in calls:
        found.append(call)
        span = call.span
        if span.kind == "model" and span.reply:
            for asked in span.reply.calls:
                waiting.pop(asked.name, None)  # an earlier call that never ran
            for asked in span.reply.calls:
                given = answers.get(_key(asked))
                result = given.popleft() if given else None
                if tools:
                    waiting[asked.name].append((asked, result))
                    continue
                made = Span("", "", "", "tool", asked.name, span.ended, args=asked.args)
                made.result, made.call_id = result, asked.id
                found.append(Call(made, call.agent, call.parent, span.ended or call.started))
        elif span.kind == "tool" and (options := waiting[span.name]):
            fitting = (
                n
                for n, (one, _) in enumerate(options)
                if (
                    one.id == span.call_id if one.id and span.call_id else _has_arguments(span, one)
                )
            )
            if (position := next(fitting, None)) is not None:
                asked, result = options.pop(position)
                span.args = asked.args if _has_arguments(span, asked) else span.args
                span.result = result if span.result is None else span.result
                span.call_id = span.call_id or asked.id
    return found


def _is_unnamed(span: Span) -> bool:
    """Some instrumentations hide the arguments, or give them by position or a lone one as text."""
    return not span.args or (len(span.args) == 1 and ("input" in span.args or "args" in span.args))


def _has_arguments(span: Span, asked: ToolCall) -> bool:
    if not (span.args and _is_unnamed(span)):
        return not span.args or span.args == asked.args
    given = span.args["args"] if type(span.args.get("args")) is list else span.args.values()
    return list(map(str, given)) == list(map(str, asked.args.values()))


def _key(call: ToolCall) -> tuple[str, str, str]:
    return call.id, call.name, repr(call.args)


def _answers(prompts: Sequence[Sequence[Message]]) -> dict[tuple[str, str, str], deque[str]]:
    """Each call's results, in order. Some providers reuse a call's id, and some give none."""
    answers: dict[tuple[str, str, str], deque[str]] = defaultdict(deque)
    seen = set()
    for prompt in prompts:
        unanswered: list[ToolCall] = []
        for position, message in enumerate(prompt):
            if message.calls:
                follows = position and prompt[position - 1].calls
                unanswered = [*(unanswered if follows else ()), *message.calls]
            elif message.role == "tool" and unanswered:
                ids = [call.id for call in unanswered]
                call = unanswered.pop(ids.index(message.call_id) if message.call_id in ids else 0)
                if (mark := (position, call.id, message.text)) not in seen:
                    seen.add(mark)
                    answers[_key(call)].append(message.text)
    return answers
