def test_on_a_worker_a_command_gets_what_its_precheck_printed_and_the_daemon_does_not(team):
    (team.home("far") / "app.env").write_text("API_TOKEN=only-the-worker-has-this\n")
    team.worker("far")
    same = 'test "$(cat "$ROTA_PRECHECK")" = "$API_TOKEN"'
    team.add("job", command=same, precheck="echo $API_TOKEN", env_file="~/app.env")
    assert team.rota("trigger", "job", "--wait").stdout == "[redacted]\n"
