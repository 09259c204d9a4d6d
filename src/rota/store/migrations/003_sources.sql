-- A source keeps its name through edits, so its latest settings are stored to recognise it by.
ALTER TABLE watches ADD COLUMN settings TEXT;
ALTER TABLE watches ADD COLUMN in_use INTEGER NOT NULL DEFAULT 0;
UPDATE watches SET in_use = 1;
CREATE INDEX followers ON watches (json_extract(settings, '$.name')) WHERE in_use;

-- On an item's current version: the versions that were last listed for it, or none if that is not known.
ALTER TABLE seen ADD COLUMN listed TEXT;
UPDATE seen SET listed = '[]'
WHERE (watch, item, at) IN (SELECT watch, item, max(at) FROM seen GROUP BY watch, item);

-- The versions that came at one check, or the deliveries that had one body.
ALTER TABLE events ADD COLUMN stands_for INTEGER NOT NULL DEFAULT 1;
CREATE INDEX events_by_subject ON events (workflow, subject);

-- It was held as it came, so it has had no run. One whose runs have been pruned has none either.
ALTER TABLE events ADD COLUMN awaits_record INTEGER NOT NULL DEFAULT 0;
UPDATE events SET awaits_record = 1 WHERE flood IS NOT NULL;
