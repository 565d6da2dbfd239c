"""PydanticAI, with a model that answers at once."""

from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from timing import fetch_page, fresh, measure, next_calls, send_email


async def instant(messages, info):
    calls = [ToolCallPart(name, args, fresh()) for name, args in next_calls(len(messages) // 2)]
    # With no usage given, the model would spend time on an estimate.
    return ModelResponse(calls or [TextPart(fresh())], usage=RequestUsage(input_tokens=9))


agent = Agent(FunctionModel(instant), tools=[fetch_page, send_email])

if __name__ == "__main__":
    measure(agent, lambda: agent.run_sync(fresh()))
