"""`openai:NAME`, or `openai:NAME@URL` for any server with a chat-completions API."""

import os
import re
from typing import Any

import openai
from attrs import evolve

from dyeline import DyelineError, ModelReply, ModelRequest
from dyeline.kit import chat, real_key
from dyeline_models.names import under_safe_names
from dyeline_models.openai_responses import respond
from dyeline_models.replies import REFUSED, IncompleteReply


class OpenAIModel:
    def __init__(self, spec: str) -> None:
        self.name, *urls = re.split(r"@(?=https?://)", spec, maxsplit=1)
        if urls:
            # OpenAI's key and account must not go to whichever server a command names.
            url, key = urls[0], real_key("DYELINE_API_KEY")
        else:
            url, key = os.environ.get("OPENAI_BASE_URL", ""), real_key("OPENAI_API_KEY")
        if not (key or url):
            raise DyelineError(f"openai:{spec} needs OPENAI_API_KEY, or a server: openai:NAME@URL.")
        # The SDK retries lost connections, 408, 409, 429 and 5xx, and obeys Retry-After.
        self._client = openai.OpenAI(api_key=key or "none", base_url=url or None)
        if urls:
            self._client.organization = self._client.project = None
        self._needs_responses = False

    def complete(self, request: ModelRequest) -> ModelReply:
        return under_safe_names(self._send, request)

    def _send(self, request: ModelRequest) -> ModelReply:
        if not self._needs_responses:
            try:
                return self._chat(request)
            except openai.APIStatusError as error:
                # No list says which models these are. Their refusal names the other API.
                if "v1/responses" not in error.message:
                    raise
                self._needs_responses = True
        return respond(self._client, self.name, request)

    def _chat(self, request: ModelRequest) -> ModelReply:
        body: dict[str, Any] = {"messages": list(map(chat.message_as_chat, request.messages))}
        if request.tools:
            body["tools"] = list(map(chat.tool_as_chat, request.tools))
            body |= {"tool_choice": "required"} if request.must_call else {}
            body |= {} if request.parallel else {"parallel_tool_calls": False}
        if request.schema is not None:
            wanted = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        completion = self._client.chat.completions.create(
            model=self.name, **body, extra_body=dict(request.settings)
        )
        # Routers report a provider's failure with the status 200.
        if not completion.choices:
            raise IncompleteReply(str(getattr(completion, "error", "it is empty")))
        reason: str = completion.choices[0].finish_reason
        if reason in ("length", "error"):
            raise IncompleteReply(reason)
        reply = chat.reply_from_chat(completion.model_dump(warnings=False))
        return (
            evolve(reply, text=reply.text or REFUSED, calls=())
            if reason == "content_filter"
            else reply
        )
