-- What a workflow's precheck found that no run has dealt with yet, as JSON.
ALTER TABLE workflows ADD COLUMN precheck_news TEXT;
