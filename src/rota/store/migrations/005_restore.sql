-- Left by `rota restore`, for the next daemon to do what needs the config files.
CREATE TABLE pending_restore (
    at          REAL NOT NULL,
    spend_known INTEGER NOT NULL  -- Whether the database that was replaced could say what was spent.
);

-- Its next check may find what was handled after the backup was made, so that is held for a yes.
ALTER TABLE watches ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;
