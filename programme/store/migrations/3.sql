-- Format 3 gives gates and waivers a scope, and keeps no hash that a later version would have to reproduce.

DROP TABLE markings;
ALTER TABLE result_groups DROP COLUMN digest;
ALTER TABLE releases DROP COLUMN inputs;
ALTER TABLE releases DROP COLUMN presentation;
ALTER TABLE results ADD COLUMN expectations VARCHAR;

ALTER TABLE dif ADD COLUMN flagged BOOLEAN;
UPDATE dif SET
    flagged = coalesce(abs(delta) > 1.5 AND p * tests <= 0.04, false),
    delta = CASE WHEN isfinite(delta) THEN delta END
FROM (SELECT calibration_id AS owner_id, count(p) AS tests FROM dif GROUP BY ALL)
WHERE calibration_id = owner_id;

CREATE TABLE repairs (
    subject  VARCHAR NOT NULL,
    release  INTEGER NOT NULL,
    files    VARCHAR NOT NULL,          -- JSON: the SHA-256 of each file from then on
    repaired TIMESTAMP NOT NULL
);

CREATE TEMPORARY TABLE scoped_gates AS
SELECT gates.* RENAME (fit AS part), wave, '' AS grade, '' AS item, '' AS file
FROM gates JOIN (
    SELECT calibration_id AS owner_id, wave FROM calibrations
    UNION ALL SELECT result_id, wave FROM results
    UNION ALL SELECT block_id, wave FROM blocks
) USING (owner_id)
ORDER BY gates.rowid;

-- A waiver held the words of its finding, which start with its scope. The value is that of the block.
CREATE TEMPORARY TABLE scoped_waivers AS
SELECT
    subject, wave, gate, reason, waived,
    nullif(regexp_extract(about, '^grade ([^,]+)', 1) || regexp_extract(about, '(?:^Grade| and grade) (\S+)', 1), ''),
    nullif(regexp_extract(about, ', item ([^,]+)$', 1), ''),
    nullif(regexp_extract(about, '(?:^|, )file ([^,]+)', 1), ''),
    NULL::VARCHAR,
    (
        SELECT arg_max(value, blocked) FROM gates JOIN blocks ON owner_id = block_id
        WHERE (blocks.subject, blocks.wave, gates.gate) = (waivers.subject, waivers.wave, waivers.gate)
        AND blocked <= waived AND verdict = 'block' AND about IN (detail, split_part(detail, ': ', 1))
    )
FROM waivers
ORDER BY rowid;

DROP TABLE gates;
CREATE TABLE gates (
    owner_id VARCHAR NOT NULL,
    stage    VARCHAR NOT NULL,
    part     VARCHAR NOT NULL,
    gate     VARCHAR NOT NULL,
    value    DOUBLE,
    "limit"  DOUBLE,
    verdict  VARCHAR NOT NULL,
    detail   VARCHAR NOT NULL,
    waiver   VARCHAR NOT NULL,
    wave     VARCHAR,
    grade    VARCHAR,
    item     VARCHAR,
    file     VARCHAR
);
INSERT INTO gates FROM scoped_gates;

DROP TABLE waivers;
CREATE TABLE waivers (
    subject VARCHAR NOT NULL,
    wave    VARCHAR NOT NULL,
    gate    VARCHAR NOT NULL,
    reason  VARCHAR NOT NULL,
    waived  TIMESTAMP NOT NULL,
    grade   VARCHAR,
    item    VARCHAR,
    file    VARCHAR,
    part    VARCHAR,
    value   DOUBLE
);
INSERT INTO waivers FROM scoped_waivers;

-- Rollbacks are now announced too. Those of the past are not news.
CREATE TEMPORARY TABLE announced_positions AS
SELECT position FROM history
WHERE action = 'rolled back' OR (action = 'published' AND (subject, release) IN (FROM announced));
DROP TABLE announced;
CREATE TABLE announced (position INTEGER NOT NULL);
INSERT INTO announced FROM announced_positions;
