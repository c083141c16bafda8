-- The views on schema.sql. They hold no data, so they are simply made again after a migration.

-- A subject is held from a rollback until a run that a person started has come to its end.
CREATE OR REPLACE VIEW live AS
SELECT
    subject,
    arg_max(release, position) AS release,
    arg_max(action = 'rolled back', position) FILTER (action <> 'published') IS TRUE AS held
FROM history
WHERE action IN ('published', 'rolled back', 'resumed')
GROUP BY subject;

CREATE OR REPLACE VIEW published AS
SELECT releases.*
FROM releases SEMI JOIN (FROM history WHERE action = 'published') USING (subject, release);

CREATE OR REPLACE VIEW bank AS
SELECT subject, item_versions.*
FROM (SELECT subject, unnest(calibration_ids) AS calibration_id FROM live JOIN releases USING (subject, release))
JOIN item_versions USING (calibration_id);
