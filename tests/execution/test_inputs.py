from tests.support.model_server import calls, says


def test_on_a_worker_a_command_and_an_agent_have_their_leaders_whole_output(team):
    team.rota.client.post("workflows", name="export", keys={"command": "seq 30000"})
    follow = {"source": "workflow", "name": "export"}
    team.model.script(calls("read_file", path="$ROTA_IN/stdout", line=12_345), says("Read."))
    team.add("count", watch=follow, command='wc -l < "$ROTA_IN/stdout"')
    team.add("read", watch=follow, prompt="Read it.")
    team.worker("far")
    for name in ("count", "read"):
        team.rota("poll", name)
    team.trigger("export")
    for name in ("count", "read"):
        assert team.rota.run_of(name, "success", "failed")["outcome"] == "success"
    assert team.rota("logs", "count").stdout.strip() == "30000"
    assert "12345" in team.model.requests[-1].body["messages"][-1]["content"]
