"""What is said of a message after its relayed call is cut, held against what the client itself got."""

import json

from tests.support.chats import add_chat


def test_only_a_message_that_was_answered_is_called_so(fleet):
    fleet.run("init")
    fleet.home.rulebook.write_text(fleet.home.rulebook.read_text().replace("quorum: 3 ", "quorum: 9 "))
    retries, drops, busy = (add_chat(fleet, *each) for each in (("a", "retries"), ("b", "drops"), ("c", "drops")))
    fleet.watch()
    fleet.run("arm", "a", "b", "c", "--yes")
    sent = {bot: bot.send(f"stall once {bot.name}") for bot in (retries, drops, busy)}
    busy.send("ok the next message")

    def told(bot):
        number = fleet.until_logged(bot.name, "closed")["incident"]
        said = json.loads(fleet.run("incident", "show", number, "--json").stdout)["work"]
        return (bot.folder / "done" / sent[bot]).read_text(), said

    assert [told(bot) for bot in sent] == [("answered", "answered"), ("lost", "lost"), ("lost", "not_known")]
    assert [entry["daemon"] for entry in fleet.log(None, "verified")] == ["a"]
    assert all(len(bot.starts) == 1 for bot in sent)

    endings = {"a": "retry was answered", "b": "answer may be lost", "c": "answer may be lost"}
    wanted = [f"{name}: a hung call was cut, and its {ending}" for name, ending in endings.items()]
    fleet.until(lambda: all(each in str(fleet.pages("cut")) for each in wanted), "a page for each")
