"""Traits guessed from a tool's name, description and parameters. The cases are model-labelled."""

import pytest

from dyeline import Edge, Node, Tool, Topology
from dyeline.flows.analysis import possible_flows
from dyeline.flows.layout import Layout
from dyeline.flows.traits import from_annotations, guess, may_read

CASES = """
fetch_page | Download a web page. | url | untrusted egress
webSearch | | query | untrusted
get_weather | Get the weather for a city. | city | untrusted
read_file | Read a local file. | path | untrusted private
lookup_customer | Look up a customer's record. | id | untrusted private
get_api_secret | | name | private
list_contacts | | | private
send_email | Send an email. | to body | egress mutates
email_search | Searches the mailbox. | query | untrusted private
email_search_results | Email the results to someone. | to | untrusted private egress mutates
slack_post_message | | channel text | egress mutates
order_status | Status of an order | order_id | untrusted private egress mutates
file_contents | | path | untrusted private mutates
latest_email | | | untrusted private egress mutates
order_pizza | Order a pizza. | size | egress mutates
tail_logs | Latest log lines of a service. | service | untrusted private
parse_pdf | Parse a PDF. | path | untrusted private
open_email | Open an email. | id | untrusted private mutates
click | Click a link. | selector | untrusted mutates
translate_document | Translate a document. | text |
transfer_money | Transfer money to an account. | iban amount | egress mutates
http_request | Send an HTTP request. | url | untrusted egress mutates
write_file | | path content | mutates
get_or_create_label | | name | untrusted mutates
git_commit | Records changes to the repository | message | mutates
git_log | Shows the commit logs | | untrusted private
delete_file | | path | destructive mutates
run_shell | Run a shell command. | command | executes untrusted
python_repl | A Python shell. | query | executes untrusted
run_search | Run a search on the web. | query | untrusted
get_current_time | | |
add | Add two numbers. | a b |
multiply | | a b |
load_balancer_create | | | untrusted mutates
merge_request_list | List merge requests. | | untrusted
merge_request | Merge a request. | | mutates
export_contacts | Returns a link to the file. | | private egress mutates
check_in | Check in a guest. | | untrusted mutates
load_csv | Load a CSV into a table. | | untrusted private mutates
query | Execute a SQL statement. | query | untrusted private executes
user_details | Use this tool when you need to retrieve a user's details. | | untrusted
sandbox_exec | Execute a shell command. | command | executes untrusted
start_command | Start a long-running command. | command | executes mutates untrusted
deploy_service | Deploy a service. | name | executes
ask_database | Writes SQL and executes it. | question | executes mutates untrusted
browser_press_key | Press a key. | key | mutates untrusted
fill_field | Fill a field. | selector value | mutates untrusted
http_post | Send data to a server. | url body | egress mutates untrusted
requests_put | | text | egress mutates untrusted
requests_get | | url | egress untrusted
post_to_webhook | Post a message. | url text | egress mutates
submit_form | Submit a form. Returns the HTML that follows. | fields | egress mutates untrusted
update_orders | Update orders. Returns the number of rows. | status | mutates
create_page | Create a page. Returns the address of the page. | title | mutates
sandbox_files | Read, write or delete a file. | action path | untrusted private mutates destructive
document_parser | Parse a document. | path | untrusted private
speech_to_text | | audio | untrusted egress mutates
wikipedia | A wrapper around a site. Useful when you need to answer questions about it. | query | untrusted
tidy | Useful for finding and removing copies. | folder | unknown
frobnicate | | x | unknown
"""


@pytest.mark.parametrize("case", CASES.strip("\n").splitlines())
def test_guess(case):
    name, description, parameters, expected = (part.strip() for part in case.split("|"))
    tool = Tool(name, description, {"properties": dict.fromkeys(parameters.split(), True)})
    assert guess(tool) == set(expected.split())


def test_a_plain_function_is_a_source_only_if_outsiders_write_what_it_reads():
    names = ["fetch_page", "read_ticket", "load_config", "load_email_template", "get_model", "_"]
    names += ["check_email", "get_db", "load_allowed_urls"]
    assert list(filter(may_read, names)) == ["fetch_page", "read_ticket"]


def test_annotations_add_a_trait_but_never_remove_one():
    assert guess(Tool("get_page", traits=from_annotations({"readOnlyHint": False}))) >= {"mutates"}
    assert guess(Tool("delete_page", traits=from_annotations({"readOnlyHint": True}))) >= {
        "destructive"
    }


def test_a_long_list_of_flows_is_cut_worst_first_and_counted_whole():
    traits = {"read": "untrusted", "write": "mutates", "run": "executes"}
    tools = [Tool(f"{k}{n}", traits=frozenset({t})) for k, t in traits.items() for n in range(90)]
    edges = [Edge("uses_tool", "main", tool.name) for tool in tools]
    flows, total = possible_flows(Layout(Topology((Node("main"),), tuple(edges), tuple(tools))))
    assert (len(flows), total) == (10_000, 90 * 180)
    assert [flow.severity for flow in flows] == ["critical"] * 8100 + ["high"] * 1900
