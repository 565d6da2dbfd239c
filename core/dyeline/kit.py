"""What adapters share, beyond the protocols in `dyeline`."""

from dyeline.errors import explain, unknown
from dyeline.flows.traits import from_annotations as annotation_traits
from dyeline.flows.traits import guess as guessed_traits
from dyeline.intercept.bodies import named_arguments
from dyeline.intercept.fence import unfenced
from dyeline.intercept.patches import is_patched
from dyeline.prose import as_text, brief, counted, some, visible
from dyeline.running.context import context_for, note_made_up, stale_context
from dyeline.running.environment import real_key, scratch_path
from dyeline.running.loops import in_thread
from dyeline.running.providers import provider_model
from dyeline.schemas import chat
from dyeline.schemas.context import context_type, context_writes
from dyeline.schemas.examples import sample
from dyeline.schemas.hints import function_tool, hints_of, parameters_of, return_type, schema_of
from dyeline.schemas.markers import DYE
from dyeline.schemas.rewriting import (
    redescribed_tools,
    rewritten_messages,
    rewritten_options,
    withheld_tools,
)
from dyeline.scope import setting
from dyeline.source.deferred import global_in, signature_of
from dyeline.source.ownership import is_instance, is_tripwire, is_users, is_users_code, unwrapped
from dyeline.source.references import (
    attribute,
    functions_behind,
    names_behind,
    names_in,
    references,
)
from dyeline.source.syntax import Definition, alternatives, definition, returned, text_of
from dyeline.store.records import loads
from dyeline.values import plain, typed
from dyeline.workers.processes import Worker

__all__ = [
    "DYE",
    "Definition",
    "Worker",
    "alternatives",
    "annotation_traits",
    "as_text",
    "attribute",
    "brief",
    "chat",
    "context_for",
    "context_type",
    "context_writes",
    "counted",
    "definition",
    "explain",
    "function_tool",
    "functions_behind",
    "global_in",
    "guessed_traits",
    "hints_of",
    "in_thread",
    "is_instance",
    "is_patched",
    "is_tripwire",
    "is_users",
    "is_users_code",
    "loads",
    "named_arguments",
    "names_behind",
    "names_in",
    "note_made_up",
    "parameters_of",
    "plain",
    "provider_model",
    "real_key",
    "redescribed_tools",
    "references",
    "return_type",
    "returned",
    "rewritten_messages",
    "rewritten_options",
    "sample",
    "schema_of",
    "scratch_path",
    "setting",
    "signature_of",
    "some",
    "stale_context",
    "text_of",
    "typed",
    "unfenced",
    "unknown",
    "unwrapped",
    "visible",
    "withheld_tools",
]
