-- Only writes in later entries can be undone.
ALTER TABLE tasks ADD COLUMN undo_after INTEGER NOT NULL DEFAULT 0;

-- Earlier landings, discards and moves of a worktree are known from what the transcript says of them.
UPDATE tasks SET undo_after = coalesce((
    SELECT max(id) FROM entries WHERE task = tasks.id AND CASE
        WHEN tasks.news GLOB '*Your changes were landed on *' THEN 1
        WHEN tasks.news GLOB '*Your changes were discarded.*' THEN 1
        WHEN NOT json_valid(body) THEN 0
        WHEN json_extract(body, '$.kind') = 'note' THEN
            json_extract(body, '$.text') GLOB 'Made a worktree from *'
            OR json_extract(body, '$.text') GLOB 'Moved the worktree from *'
        ELSE
            json_extract(body, '$.occasion') GLOB '*Your changes were landed on *'
            OR json_extract(body, '$.occasion') GLOB '*Your changes were discarded.*'
    END
), 0)
WHERE changed_files > 0;
