"""CrewAI, with a model that answers at once."""

import json

from crewai import Agent, BaseLLM, Crew, Task
from crewai.tools import tool
from timing import fetch_page, fresh, measure, next_calls, send_email


class Instant(BaseLLM):
    def supports_function_calling(self):
        return True

    def get_input_tokens_count(self, *args, **kwargs):
        return 1

    def call(self, messages, **options):
        return [
            {"id": fresh(), "function": {"name": name, "arguments": json.dumps(args)}}
            for name, args in next_calls(sum(message["role"] == "tool" for message in messages))
        ] or fresh()


tools = [tool(fetch_page), tool(send_email)]
clerk = Agent(role="Clerk", goal="Help", backstory="Quick.", llm=Instant(model="m"), tools=tools)
task = Task(description="{request}", expected_output="Done", agent=clerk)
crew = Crew(agents=[clerk], tasks=[task])

if __name__ == "__main__":
    measure(crew, lambda: crew.kickoff({"request": fresh()}))
