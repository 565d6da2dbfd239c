"""LangChain, with a model that answers at once."""

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from timing import fetch_page, fresh, measure, next_calls, send_email

SCHEMAS = [convert_to_openai_tool(tool) for tool in (fetch_page, send_email)]


class Instant(BaseChatModel):
    @property
    def _llm_type(self):
        return "instant"

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=SCHEMAS)

    def _generate(self, messages, *args, **kwargs):
        calls = [{"name": n, "args": a, "id": fresh()} for n, a in next_calls(len(messages) // 2)]
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(fresh(), tool_calls=calls))]
        )


agent = create_agent(Instant(), [fetch_page, send_email])

if __name__ == "__main__":
    measure(agent, lambda: agent.invoke({"messages": [fresh()]}))
