"""What clients put around a human's words. The samples follow each client's shape in our words."""

import pytest

from apisix_system_one.conversation import read_conversation
from apisix_system_one.plan import Request
from apisix_system_one.route.router_conf import RESPONSES
from t.core.build import chat, conf, tool_result, user

ASK = "Prove that the square root of 3 is irrational."
NOISE = "The canteen serves barley soup on Mondays, and holidays go to the line manager. " * 5
ENVIRONMENT = f"<environment_details>\n# Open Tabs\n{NOISE}\n</environment_details>"
METADATA = '```json\n{"message_id": "7", "sender": "sam"}\n```'
RAG = "### Task:\nAnswer the user from the context, and cite it in <source> order.\n\n"
PASSAGES = f'<context>\n<source id="1">{NOISE}</source>\n</context>'
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgoAAAAN"}}


def read(request, **options):
    return read_conversation(request, conf(**options).system_one_opts, count_tokens=True)


def parts(*texts):
    return user([{"type": "text", "text": text} for text in texts])


def assistant(text):
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


AGENTS_MD = f"# AGENTS.md instructions for /src\n\n# Rules\n\n{NOISE}\n\n- Use tabs.\n- Run make."
WRAPPED = {
    "untagged-file": [user(f"{AGENTS_MD}\n\n{ASK}")],
    "untagged-file-no-gap": [user(f"{AGENTS_MD}\n{ASK}")],
    "untagged-file-and-blocks": [user(f"{AGENTS_MD}\n\n{ASK}\n\n{ENVIRONMENT}")],
    "untagged-file-apart": [user(f"{AGENTS_MD}\n\n{NOISE}"), user(ASK)],
    "untagged-file-last": [user(ASK), user(f"{AGENTS_MD}\n\n{NOISE}")],
    "named-file": [user(f"Instructions from: /src/CLAUDE.md\n{NOISE}\n\n{ASK}")],
    "claude-code": [parts(f"<system-reminder>\n{NOISE}\n</system-reminder>", ASK)],
    "claude-code-ide": [parts(f"<ide_opened_file>{NOISE}</ide_opened_file>", ASK)],
    "claude-code-command": [
        parts(
            "<command-name>/model</command-name>\n    <command-message>model</command-message>\n"
            "    <command-args></command-args>",
            f"<local-command-stdout>{NOISE}</local-command-stdout>",
            "[Request interrupted by user]",
            ASK,
        )
    ],
    "codex": [
        parts(f"# AGENTS.md instructions for /src\n\n<INSTRUCTIONS>\n{NOISE}\n</INSTRUCTIONS>"),
        parts(ASK),
        parts("<environment_context>\n  <cwd>/src</cwd>\n</environment_context>"),
    ],
    "codex-one-text": [
        user(f"# AGENTS.md instructions for /\n\n<INSTRUCTIONS>\n{NOISE}\n</INSTRUCTIONS>\n\n{ASK}")
    ],
    "codex-ide": [user(f"# Context from my IDE setup:\n{NOISE}\n## My request for Codex:\n{ASK}")],
    "cline": [parts(f"<task>\n{ASK}\n</task>", f"# TODO LIST RECOMMENDED\n{NOISE}", ENVIRONMENT)],
    "cline-mode": [user(f'<user_input mode="act">{ASK}</user_input>')],
    "roo": [user(f"<user_message>\n{ASK}\n</user_message>\n{ENVIRONMENT}")],
    "cursor": [
        user(f"<user_info>\n{NOISE}\n</user_info>\n<rules>\n{NOISE}\n</rules>"),
        user(f"<additional_data>{NOISE}</additional_data><user_query>{ASK}</user_query>"),
    ],
    "opencode": [
        parts(
            ASK,
            'Called the Read tool with the following input: {"filePath":"/src/a"}',
            f"<path>/src/a</path>\n<type>file</type>\n<content>\n1: {NOISE}\n</content>",
        )
    ],
    "aider": [
        user("Rename the helper."),
        assistant("Done."),
        user("I switched to a new code base. Forget those files."),
        assistant("Ok."),
        user(f"I have *added these files to the chat* for you.\n{NOISE}"),
        assistant("Ok."),
        user(f"{ASK}\n\n# *SEARCH/REPLACE block* Rules:\n{NOISE}"),
    ],
    "continue": [
        parts(
            f"This is the currently open file:\n\n```menu.md\n{NOISE}\n```\n",
            f"```text docs/menu.txt (1-9)\n{NOISE}\n```\n",
            "Use the above code to answer the following question. Name the files.\n",
            ASK,
        )
    ],
    "openclaw": [
        user(
            "System: [2026-03-18 02:18:07 UTC] Exec completed\n\n"
            f"Conversation info (untrusted metadata):\n{METADATA}\n\n"
            f"Sender (untrusted metadata):\n{METADATA}\n\n[Wed 2026-03-18 02:19 UTC] {ASK}"
        )
    ],
    "openclaw-marked": [
        user(f"Conversation info: ⟦openclaw:ctx⟧\n{METADATA}\n\n{ASK}"),
        user(
            f"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\n{NOISE}\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
        ),
    ],
    "fenced-metadata": [user(f"{METADATA}\n\n{ASK}")],
    "librechat": [user(f"Attached document(s):\n```md# a\n```sh\nls\n```\n{NOISE}\n```\n{ASK}")],
    "rag-tagged": [user(f"{RAG}{PASSAGES}\n\n<user_query>\n{ASK}\n</user_query>")],
    "rag-last": [user(f"{RAG}{PASSAGES}\n\n{ASK}")],
    "rag-first": [user(f"{ASK}\n\n{PASSAGES}")],
    "rag-crlf": [user(f"{RAG}{PASSAGES}\n\n{ASK}".replace("\n", "\r\n"))],
    "rag-question-tag": [user(f"{PASSAGES}\n<question>{ASK}</question>\nBe brief.")],
    "rag-label": [user(f"Use this context to answer.\n\n{NOISE}\n\nQuestion: {ASK}\nAnswer:")],
    "rag-label-first": [user(f"Answer from the context.\nQuestion: {ASK}\nContext: {NOISE}")],
    "rag-bare-labels": [user(f"Context:\n{NOISE}\n\nQuery: {ASK}")],
    "rag-plain": [user(f"Answer from these passages.\n\n[1] {NOISE}\n\n[2] {NOISE}\n\n{ASK}")],
    "rag-sources": [user(f'Use the sources.\n<source id="1">{NOISE}</source>\n\n{ASK}')],
    "rag-labels": [user(f"Be helpful.\n\nContext:\n{NOISE}\n\nUser question: {ASK}")],
    "rag-german": [user(f"Beantworte die Frage anhand des Kontexts.\n{NOISE}\nFrage: {ASK}")],
    "rag-one-line": [user(f"Answer. <context>{NOISE}</context> <user_query>{ASK}</user_query>")],
    "rag-other-words": [user(f"Answer from the notes below.\n\n{NOISE}\n\nUser message: {ASK}")],
    "rag-other-tags": [user(f'Use the excerpts to reply.\n<excerpt n="1">a</excerpt>\n{ASK}')],
    "rag-unnamed": [user(f"### Task:\nReply from what follows.\n\n{PASSAGES}\n\n{ASK}")],
    "rag-cue": [user(f"Answer from the context.\n\n{NOISE}\n\n{ASK}\n\nAnswer:")],
    "rag-last-line": [user(f"Use the context to answer.\n{NOISE}\n{ASK}")],
    "rag-label-only": [user(f"Context:\n{NOISE}\n---\n{ASK}")],
    "rag-lead-in": [user(f"Context:\n{NOISE}\n\nFrom the context, answer this question: {ASK}")],
    "rag-question-first": [user(f"{ASK}\n\nUse the search results to answer:\n[1] {NOISE}")],
    "rag-instructions-after": [user(f"{PASSAGES}\n<instructions>Cite.</instructions>\n{ASK}")],
    "labelled-metadata": [user(f'Channel details:\n```json\n{{"room": 4}}\n```\n\n{ASK}')],
    "workspace": [user(f"<workspace_info>\n{NOISE}\n</workspace_info>\n{ASK}")],
    "env": [user(f"<env>\nWorking directory: /src\n</env>\n{ASK}")],
    "instructions-file": [parts(f"Instructions from: /src/AGENTS.md\n{NOISE}", ASK)],
}


@pytest.mark.parametrize("ignore_tags", [["system-reminder"], []], ids=["default", "no-tags"])
@pytest.mark.parametrize("client", WRAPPED)
def test_a_wrapped_question_reads_like_the_bare_one(client, ignore_tags):
    wrapped, bare = read(chat(*WRAPPED[client]), ignore_tags=ignore_tags), read(chat(ASK))
    assert wrapped.text == ASK
    assert (wrapped.turn, wrapped.subject, wrapped.tool_call) == (bare.turn, bare.subject, None)
    assert not wrapped.is_side_call


@pytest.mark.parametrize(
    "text",
    [
        "What is <environment_details>x</environment_details> for?",
        "Why does Ant reject this?\n<task>\nbuild\n</task>",
        "<feedback>\nThe app is slow.\n</feedback>\nClassify the sentiment.",
        "```python\nprint(1 / 0)\n```\nWhy does it fail?",
        '```json\n{"name": "shop", "version": 1,}\n```\nWhy is this invalid?',
        "What does a context manager do?\n\nI read the docs twice.\n\nPlease answer briefly.",
        "Why is this context ignored?\n<config>\n<context>\ndb\n</context>\n</config>",
        "Solve my homework.\nQuestion: what is 2 + 2?",
        "[2026-03-18 02:19:07] ERROR the disk is full\nWhat now?",
        "Tool output: what does that term mean in machining?",
        f"<context>\n{NOISE}\n</context>",
        "# AGENTS.md instructions are ignored by my agent. Why?",
        'Fix this:\n<env>\n  <var name="A">1</var>\n</env>',
        "<rules>\nNo letter e. Fourteen lines.\n</rules>\nWrite a sonnet.",
        "<permissions>\n<allow>x</allow>\n</permissions>",
        "Is this right?\n<user_query>\n{{q}}\n</user_query>\nI want to port my template.",
        "Write a parser in Go.\n\n## Context\nThe logs vary.\n\n## Question\nCan you do it?",
        f"Context: I run a canteen. {NOISE}\nQuestion: which soup sells best in winter?",
        f"My React context is undefined and the response is empty.\n\n{NOISE}\n\nAny ideas?",
        "My documents give a slow response.\n\nQuery: db.users.find()\n\nHow do I add an index?",
        f"Translate these documents and answer in a formal tone.\n\n{NOISE}\n\nThank you",
        "Given this information, answer in a line.\n\nTwo trains leave at 3.\n\nWhen do they meet?",
        "```main.py\ndef f(x): return x +\n```\nFix it.",
        'Write a Rust parser for this metadata:\n```json\n{"a": 1}\n```\nThanks!',
        'Write a Go struct for this:\n```json\n{"chat_id": 1}\n```\nPlease.',
        "[Error 2026-01-01 10:00:00] NullPointerException at Main.java:3",
    ],
)
def test_a_persons_own_markup_is_ranked_whole(text):
    assert read(chat(text)).text == text


OUTPUTS = {
    "cline": [assistant("<read_file/>"), parts("[read_file for 'a'] Result:", NOISE, ENVIRONMENT)],
    "cline-command": [assistant("…"), user(f"[execute_command for 'a\nb'] Result:\n{NOISE}")],
    "cline-tags-in-a-file": [
        assistant("…"),
        parts("[read_file for 'a'] Result:", f"<task>\n{NOISE}\n</task>", ENVIRONMENT),
    ],
    "cline-no-tool": [assistant("…"), user("[ERROR] You did not use a tool. Try again.")],
    "continue": [assistant("…"), user(f"Tool output for read_file tool call:\n\n{NOISE}")],
    "aider": [assistant("…"), user(f"# Fix any errors below, if possible.\n\n{NOISE}")],
    "tagged": [assistant("…"), user(f"<tool_response>\n{NOISE}\n</tool_response>")],
    "react": [assistant("Action: read\nAction Input: a"), user(f"Observation: {NOISE}")],
    "shell": [assistant("```bash\nls\n```"), user(f"Observation: {NOISE}")],
    "return-code": [assistant("…"), user(f"<returncode>0</returncode>\n{NOISE}")],
    "unlabelled": [assistant("<read_file><path>a</path></read_file>"), user(NOISE)],
    "image": [tool_result(), user([IMAGE])],
    "captioned-image": [tool_result(), user([{"type": "text", "text": "A screenshot:"}, IMAGE])],
}


@pytest.mark.parametrize("client", OUTPUTS)
def test_tool_output_in_a_user_message_continues_the_turn(client):
    conversation = read(chat(ASK, *OUTPUTS[client]))
    assert (conversation.text, conversation.turn) == (ASK, read(chat(ASK)).turn)
    assert conversation.tool_call is not None
    assert conversation.is_agent


@pytest.mark.parametrize(
    "message",
    [
        parts("[ask_followup_question for 'Which?'] Result:", f"<answer>\n{ASK}\n</answer>"),
        parts("[attempt_completion] Result:", f"A remark.\n<feedback>\n{ASK}\n</feedback>"),
        parts(f"[TASK RESUMPTION] Go on:\n<user_message>\n{ASK}\n</user_message>", ENVIRONMENT),
        user([{"type": "text", "text": ASK}, IMAGE]),
    ],
    ids=["answer", "feedback", "resumed", "picture"],
)
def test_a_human_who_speaks_after_a_tool_begins_a_turn(message):
    conversation = read(chat("Plan a picnic.", tool_result(), assistant("Done."), message))
    assert (conversation.text, conversation.tool_call) == (ASK, None)


def test_an_agent_without_tools_is_known_from_its_first_request():
    assert read(chat(*WRAPPED["cline"])).is_agent
    assert not read(chat(system("Be kind.\nBe brief."), user(ASK))).is_agent


@pytest.mark.parametrize("added", ["End with a joke.", f"{NOISE}\nMore."], ids=["short", "long"])
def test_what_a_gateway_plugin_added_is_counted_but_not_ranked(added):
    as_message = chat(user(ASK), user(added))
    in_string = Request(chat(input=f"{ASK}\n{added}").body, RESPONSES)
    for request in (as_message, in_string):
        tokens = read(request).input_tokens
        request.inserted = [added[:200]]
        conversation = read(request)
        assert (conversation.text, conversation.turn) == (ASK, read(chat(ASK)).turn)
        assert conversation.input_tokens == tokens


def test_an_added_message_does_not_end_a_tool_loop():
    request = chat(ASK, tool_result("c1"), user("Be brief."))
    request.inserted = ["Be brief."]
    assert read(request).tool_call == "c1"


CHAT_LOG = f"USER: {ASK}\nASSISTANT: Suppose that it is p/q."
HISTORY = f"<chat_history>\n{CHAT_LOG}\n</chat_history>"


@pytest.mark.parametrize(
    "messages",
    [
        [user(f"### Task:\nGive the chat below a title of few words.\n{HISTORY}")],
        [user(f"### Task:\nGenerate 1-3 broad tags for the chat history.\n{HISTORY}")],
        [user(f"Suggest three follow-up questions that fit the conversation.\n{HISTORY}")],
        [user(f'Finde eine Überschrift. Antworte so: {{"title": "..."}}\n{HISTORY}')],
        [user(f"Provide a short title for the conversation.\n\nConversation:\n{CHAT_LOG}")],
        [user(f"{CHAT_LOG}\n\nName this conversation in four words.")],
        [user(f"Given the following, please reply with a title for the chat, 3 words.\n\n{ASK}")],
        [user(f"Categorise the chat with three tags.\n\n{CHAT_LOG}")],
        [user(f"What might the user ask next?\n\n{CHAT_LOG}")],
        [user(f"Here it is:\n{CHAT_LOG}\n\nGenerate a concise title for it.")],
        [system("You name chats. Reply with a short title only."), user(CHAT_LOG)],
        [system("You are a title generator."), user(f"Generate a title:\n{ASK}")],
        [system("Write a concise title that captures this coding session."), user(ASK)],
        [system("You will generate a short title from the user's first message."), user(ASK)],
        [user(ASK), assistant("…"), user("Create a title for our conversation, no punctuation.")],
        [user(ASK), assistant("…"), user("[SUGGESTION MODE: what might the user type next?]")],
        [user(f"### Task:\nDecide which categories this belongs to.\n{HISTORY}")],
        [user(f"{CHAT_LOG}\n\nWhat would be a good title for this conversation?")],
        [user(f"Summarize this conversation in 5 words or fewer.\n\n{CHAT_LOG}")],
        [user(f"Write a title for a chat that starts with this message: {ASK}")],
        [user(f"Genera un título corto para esta conversación.\n\n{CHAT_LOG}")],
        [user(ASK), assistant("…"), user("Generate a title for this conversation.")],
        [user(ASK), assistant("…"), user("List three questions the user might ask, as JSON.")],
        [system("You are an assistant that generates concise titles for chats."), user(ASK)],
        [system("Summarize this coding conversation in under 50 characters."), user(ASK)],
    ],
)
def test_a_clients_own_request_is_a_side_call(messages):
    assert read(chat(*messages)).is_side_call


@pytest.mark.parametrize(
    "messages",
    [
        [user("Suggest a title for my essay on bees. Reply with the title only.")],
        [user("Generate five tags for this blog post as JSON: bees dance to give directions.")],
        [user("Write a function that makes a title for the conversation and returns JSON.")],
        [user("Create a title bar for the chat widget, in CSS only.")],
        [user("Suggest follow-up questions for my interview session tomorrow.")],
        [user(f"Summarise this conversation and check the proof.\n{CHAT_LOG}")],
        [user("Translate this chat:\nUSER: Write a title for the session.\nAI: Bees")],
        [user(f"{HISTORY}\nNow prove the same for 5.")],
        [system("Answer the question, then suggest a title for the conversation."), user(ASK)],
        [system("You are a tutor. Suggest follow-up questions for the conversation."), user(ASK)],
        [user("Create a table for the chat history with title, tags and a JSON column.")],
        [user("Write a view that shows the conversation title only when hovered.")],
        [user("Make the title of the chat bold in CSS only.")],
        [user("Write a title for the thread I am posting, ten words at most.")],
        [user(f"Write a blog post with a title about this conversation:\n{CHAT_LOG}")],
        [user(f"Write a follow-up email based on this conversation:\n{CHAT_LOG}")],
        [user(f"Give me suggestions to improve this dialogue:\n{CHAT_LOG}")],
        [system("You help in this session. Write HTML tags in lower case."), user(ASK)],
        [system("You support this chat. Provide the job title of staff."), user(ASK)],
        [system("Reply with emoji and keep the conversation light."), user(ASK)],
    ],
)
def test_a_persons_request_is_no_side_call(messages):
    assert not read(chat(*messages)).is_side_call


@pytest.mark.parametrize(
    "unit",
    [
        *("<context>\n", "</context>\n", "<a_context>\n</a_context>", "<env ", "<aaaaaaaa", " "),
        *("```a.py\n", "```a.py\n```\n", "\n", "\nQuestion:", "[Mon ", "The user provided "),
        *("<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>", "a ⟦openclaw:ctx⟧\n", "write the chat "),
        *("a\n", "---\n", "use ", "Context:\n", "<rules>\n</rules>", "Channel info:\n```json\n"),
    ],
)
@pytest.mark.parametrize("start", ["", "Answer from the context.\n", "[a] Result:"])
def test_hostile_markup_is_read(start, unit):
    """A reader that is quadratic in any of these would not end."""
    assert ASK in read(chat(ASK, f"{start}{unit * 50_000}</p>\n{ASK}")).text


def test_words_after_an_untagged_file_keep_their_paste_and_their_turn():
    asked = f"{ASK}\n\n```py\nimport os\n\nos.nice(1)\n```"
    first = read(chat(f"{AGENTS_MD}\n\n{asked}"))
    assert first.text == asked
    later = read(chat(f"{AGENTS_MD}\n\n{asked}", assistant("…"), tool_result()))
    assert later.turn == first.turn
    assert read(chat(AGENTS_MD)).text == ""
