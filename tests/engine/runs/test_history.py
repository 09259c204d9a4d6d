import stat

from rota.engine.runs import history


def logs(world):
    return sorted(int(path.stem) for path in world.paths.run_logs.rglob("*.log"))


async def test_keep_runs_prunes_records_and_logs_together(world):
    await world.start('[workflow.job]\ncommand = "echo hello"\nkeep_runs = 2')
    for _ in range(5):
        await world.run("job")
    assert [run["id"] for run in await world.runs()] == logs(world) == [4, 5]


async def test_pruning_spares_the_run_in_flight(world):
    await world.start(f'[workflow.job]\ncommand = "{world.gate().wait}"\nkeep_runs = 1')
    for _ in range(4):
        await world.trigger("job")
    assert await world.outcomes() == ["running", "skipped"]


async def test_unset_it_spares_the_last_week_within_a_size_bound(world, monkeypatch):
    await world.start('[workflow.job]\ncommand = "true"')
    for _ in range(24):
        await world.run("job")
    assert len(await world.runs()) == 24
    monkeypatch.setattr(history, "MOST_BYTES", 22 * history.RECORD_BYTES)
    await world.run("job")
    assert len(await world.runs()) == 22
    world.sleep_until("2027-03-09T00:00Z")
    await world.run("job")
    assert len(await world.runs()) == 20


async def test_ids_do_not_repeat_even_when_the_database_is_lost(world):
    await world.start('[workflow.job]\ncommand = "echo hello"')
    await world.run("job")
    await world.run("job")
    await world.stop()
    world.paths.database.unlink()
    await world.start()
    assert (await world.run("job"))["id"] == 3


async def test_no_value_of_an_env_file_is_stored_anywhere(world):
    secrets = world.folder / "job.env"
    secrets.write_text('# The backup\r\nexport TOKEN="correct horse"\r\n')
    await world.start(f"""
        [workflow.job]
        command = 'echo "$TOKEN" | wc -c; echo "it is $TOKEN"'
        env_file = "{secrets}"
        [workflow.checked]
        precheck = 'echo "$TOKEN"; false'
        command = "true"
        env_file = "{secrets}"
    """)
    await world.run("job")
    assert "[redacted]" in (await world.run("checked"))["words"]
    assert (await world.get("/workflows/job/output")).split() == ["14", "it", "is", "[redacted]"]
    for file in filter(lambda path: path.is_file(), world.paths.state.rglob("*")):
        assert b"horse" not in file.read_bytes(), file
        assert stat.S_IMODE(file.stat().st_mode) == 0o600, file


async def test_a_command_runs_at_home_with_no_input_and_a_terminal_only_if_asked(world, home):
    await world.start("""
        [workflow.plain]
        command = "pwd; cat; test -t 1"
        [workflow.terminal]
        command = "test -t 0 && test -t 1"
        tty = true
    """)
    assert (await world.run("plain"))["exit_code"] == 1
    assert await world.get("/workflows/plain/output") == f"{home}\n"
    assert (await world.run("terminal"))["exit_code"] == 0
