"""What each client puts around its user's words. To support another client, add a row.

Patterns are Python regular expressions. Bound their repeats or make them possessive, so that
reading stays linear in the text's length.
"""

from __future__ import annotations

from typing import NamedTuple


class Client(NamedTuple):
    name: str
    blocks: tuple[str, ...] = ()
    """Patterns for the names of tags whose content is the client's.

    People use one-word names such as `rules` too, so such a block counts only beside a block with
    a longer name, or if it describes a workspace.
    """
    words: tuple[str, ...] = ()
    """Names of tags that hold the user's words, in a text that has one of the client's `blocks`."""
    notes: tuple[str, ...] = ()
    """Patterns for how a message, or a part of one, begins that is all the client's."""
    preambles: tuple[str, ...] = ()
    """The same for a file of instructions whose end is not marked. The user's words may follow."""
    results: tuple[str, ...] = ()
    """Patterns for how a message begins that is a tool's output."""
    answers: tuple[str, ...] = ()
    """Patterns for what leads to a tag of `words` in such output, when the user was asked."""
    headers: tuple[str, ...] = ()
    """Patterns for what stands before the user's words."""
    fences: tuple[str, ...] = ()
    """Patterns for the opening of a fenced block that stands before the user's words."""
    pastes: tuple[str, ...] = ()
    """The same for a block that a person may have pasted. It stays if their words lean on it."""
    before: tuple[str, ...] = ()
    """Exact texts that end what stands before the user's words."""
    after: tuple[str, ...] = ()
    """Exact texts that begin what stands after them."""
    examples_end: tuple[str, ...] = ()
    """Exact beginnings of a message that follows made-up example turns."""
    agent: tuple[str, ...] = ()
    """Exact texts by which to know an agent that sends no `tools`."""
    side_calls: tuple[str, ...] = ()
    """Patterns for how a side call's instruction begins, if `side_calls.py` would miss it."""


_AGENTS_MD = r"# (?:AGENTS|CLAUDE)\.md instructions(?: for [^\n]{1,500})?\n\s*+"

CLIENTS = (
    Client(
        "any client",
        blocks=(
            *(r"env(?:ironment\w*)?", r"\w+[_-](?:context|reminder|metadata)", "chat_history"),
            r"(?:workspace|project|repo|system|session|editor)[_-]"
            r"(?:info|instructions|rules|state|structure|details)",
            r"(?:current|active|open|visible)_(?:files?|tabs)",
        ),
        preambles=(
            rf"(?:{_AGENTS_MD}|(?:Instructions from: |Contents of )\S{{0,500}}(?:AGENTS|CLAUDE)"
            r"\.md(?: \([^\n]{1,200}\))?:?\n\s*+)(?!<INSTRUCTIONS>)",
        ),
        results=(
            r"(?:Result|Output) (?:of|from) [a-z]+_\w+:",
            r"<(?:tool|function)[_-](?:call_)?(?:result|response|output)s?[\s>]",
            r"\[?(?i:(?:tool|function)[ _](?:call )?(?:result|response|output)s?)"
            r"(?: (?:for|from|of) [^\n:]{1,100}| ?\([^\n]{1,100}\))?[:\]]",
            r"(?:Here is the (?:result|output) of the tool|Tool \w+ returned:|EXECUTION RESULT of)",
            r"(?:<returncode>|exitcode: )-?\d",
        ),
        fences=(
            r"[^\n(]{0,60}\([^\n)]{0,60}(?i:metadata|untrusted)[^\n]{0,60}:\s{1,4}```\w*+\n",
            r"```(?:metadata|meta|context)\n",
            r"(?i:(?:\w++ )?metadata|(?:conversation|chat|channel|message|sender|thread)"
            r" (?:info|details|context))(?: \([^\n]{1,100}\))?:\s{1,4}```\w*+\n",
        ),
        pastes=(
            r"(?:\w++(?: \w++){0,2}:\n)?```(?:json|yaml)\n"
            r"(?=[^`]{0,300}?\b(?:(?:message|chat|conversation)_id|sender\w*+|channel)\"?:)",
        ),
    ),
    Client(
        "Claude Code",
        blocks=(
            *("system-reminder", "command-(?:name|message|args)", r"local-command-\w+"),
            *(r"bash-(?:input|stdout|stderr)", r"ide_\w+", r"[\w-]+-hook", "task-notification"),
        ),
        notes=(
            r"\[Request interrupted",
            r"\[Image[ :][^\n]{0,300}\]\s*\Z",
            "Caveat: The messages below were generated",
            "Base directory for this skill:",
            r"Tool loaded\.\s*\Z",
        ),
        results=(r"\w+ hook feedback:",),
        side_calls=(
            r"\[SUGGESTION MODE",
            "Analyze if this message indicates a new conversation topic",
            "The user stepped away and is coming back",
            "Write a short summary label",
        ),
    ),
    Client(
        "Codex",
        blocks=(
            r"(?:user|developer|apps|skills|plugins|model|environments)_instructions",
            *("permissions", "turn_aborted", "user_shell_command", "user_action", "skill"),
            *("subagent_notification", "recommended_plugins", "collaboration_mode"),
        ),
        notes=(r"</?image[^\n>]{0,300}>\s*\Z",),
        headers=(rf"{_AGENTS_MD}<INSTRUCTIONS>(?s:.*?)</INSTRUCTIONS>",),
        results=("Another language model started to solve this problem",),
        before=("## My request for Codex:",),
        side_calls=("Generate a concise, single-line task title",),
    ),
    Client(
        "Cline and Roo Code",
        blocks=(
            *("environment_details", r"(?:file|folder|url)_content", "workspace_diagnostics"),
            *("terminal_output", "git_working_state", "git_commit", "explicit_instructions"),
            "mode_notice",
        ),
        words=("task", "user_message", "user_input", "feedback", "answer"),
        notes=(r"# (?:TODO LIST UPDATE|task_progress )", r"\[TASK RESUMPTION\][^<]*+\Z"),
        results=(
            r"\[\w+(?: (?:for|in|to) [^\n]{0,2000})?\]\sResult:",
            r"\[\w+ for '[^\]]{0,2000}\] Result:",
            r"\[ERROR\] You did not use a tool",
            "Skipping tool ",
        ),
        answers=(
            r"\A\s*\[(?:ask_followup_question|attempt_completion|plan_mode_respon)[^<]{0,2000}+",
            r"The user [^\n<]{0,100}provided [^\n<]{0,200}+\n",
        ),
        agent=("<environment_details>", "<attempt_completion>"),
    ),
    Client(
        "Cursor",
        blocks=(
            *("user_info", "additional_data", "attached_files", "project_layout", "git_status"),
            *("rules", "custom_instructions", "open_and_recently_viewed_files", "agent_skills"),
            *("agent_transcripts", "cursor_commands", "timestamp"),
        ),
    ),
    Client(
        "opencode",
        notes=("Called the Read tool with", r"<path>[^\n]{0,500}</path>\n<type>", r"<file>\n\d+\|"),
        results=(
            "Attached (?:media|image\\(s\\)) from tool result",
            "The following tool was executed by the user",
            "Summarize the task tool output above",
            "Continue if you have next steps",
        ),
        after=("Use the above message and context to generate a prompt",),
        side_calls=("You are a title generator",),
    ),
    Client(
        "aider",
        notes=(
            r"(?:I have|These files have been) \*added these files to the chat\*",
            "Here are (?:summaries of some files present in my git|some READ ONLY files)",
            "Here is the current content of the files?:",
            "These are some files we have been discussing",
            "I am (?:not sharing any files|working with you on code in a git repository)",
            "Don't try and edit any existing code without asking",
            "I switched to a new code base",
            "I spoke to you previously about a number of things",
            "I committed the changes with git hash",
            r"I (?:updated the files|edited the files myself)\.\Z",
            r"Image file: [^\n]{1,300}\Z",
        ),
        results=(
            r"I ran this command:\n\n[^\n]{1,2000}\n\nAnd got this output:",
            "I added these files to the chat:",
            "# Fix any errors below",
            r"# \d+ SEARCH/REPLACE blocks? failed to match",
        ),
        after=(
            "# *SEARCH/REPLACE block* Rules:",
            "# File editing rules:",
            "# V4A Diff Format Rules:",
            "To suggest changes to a file you MUST return",
        ),
        examples_end=("I switched to a new code base",),
        agent=("*SEARCH/REPLACE block*", "# File editing rules:", "*file listing* format"),
        side_calls=("You are an expert software engineer that generates concise, one-line Git",),
    ),
    Client(
        "Continue",
        notes=("Previous conversation summary:",),
        headers=(
            r"Use the above (?:code|documentation) to answer the following question[^\n]*+\n",
        ),
        fences=(
            r"(?:This is the currently open file|Current terminal contents):\s{1,4}```[^\n]*+\n",
        ),
        pastes=(r"```(?:\w+ )?[\w./\\-]{1,200}\.\w{1,8}(?: \(\d+-\d+\))?\n",),
        agent=("<tool_use_instructions>",),
    ),
    Client(
        "OpenClaw",
        blocks=("active_memory_plugin", "relevant-memories"),
        notes=("OpenClaw runtime context",),
        headers=(
            r"\[(?!Err|Warn|Info|Debug|Fatal)[A-Z][a-z]\w+ "
            r"(?:[^\n\]]{1,100} )?\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\n\]]{0,30}\]",
            r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?s:.*?)<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
            r"System(?: \(untrusted\))?: \[\d{4}-[^\n]*+\n",
            r"\[(?:message_id|media attached)[^\n]*+\n",
            r"[^\n]{1,100}⟦openclaw:ctx⟧\n(?!```)(?:[^\n]++\n)*+",
        ),
        fences=(r"[^\n]{1,100}⟦openclaw:ctx⟧\n```\w*\n",),
        after=(
            *("\nContext: ⟦openclaw:ctx⟧", "\nUntrusted context (metadata", "\n[message_id: "),
            "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
        ),
    ),
    Client(
        "Open WebUI",
        blocks=("attached_files",),
        results=("Here are the images from the tool results above",),
        after=("\n#### Code Interpreter\n", "\n#### Tools Available\n"),
        side_calls=(
            r"### Task:\s+(?:You are an autocompletion system|Analyze the chat history to)",
            r"### Task:\s+Generate a detailed prompt for an? image",
            "(?:Here is the query:\n(?s:.{1,4000}?))?Create a concise, 3-5 word (?:title|phrase)",
            "Your task is to reflect the speaker's likely facial expression",
        ),
    ),
    Client(
        "LibreChat",
        fences=(r"Attached document\(s\):\n```[^\n]*+\n",),
        side_calls=(r"Analyze this conversation and provide:\s+1\. The detected language",),
    ),
)


def of_all(field: str) -> tuple[str, ...]:
    return tuple(entry for client in CLIENTS for entry in getattr(client, field))


def any_of(field: str) -> str:
    """One pattern for a column of the table."""
    return f"(?:{'|'.join(of_all(field))})"
