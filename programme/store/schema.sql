-- The store of one programme, in the current format. The scripts in migrations/ bring an older store here.
--
-- Rows are added and not changed: a release is a list of calibrations and results, and `history` says which
-- release is live. The one exception is a release that is replaced before it goes live.
-- Tables with a row per student have no key, because its index would take twenty times their space.

CREATE TABLE store (
    format INTEGER NOT NULL
);


-- Raw answers, kept apart from keys ---------------------------------------------------------------------------

CREATE TABLE deliveries (
    delivery_id INTEGER PRIMARY KEY,
    arrival     INTEGER NOT NULL,       -- the files that one run took share it
    file        VARCHAR NOT NULL,
    sha256      VARCHAR NOT NULL,       -- of the file's bytes
    digest      VARCHAR NOT NULL,       -- of its answers, whatever its name, format and order
    correction  BOOLEAN NOT NULL,
    columns     VARCHAR[] NOT NULL,     -- that hold answers
    header      VARCHAR NOT NULL,       -- JSON: how to read `sittings.codes`
    received    TIMESTAMP NOT NULL      -- UTC, like every time here
);

CREATE TABLE delivery_waves (
    delivery_id INTEGER NOT NULL,
    subject     VARCHAR NOT NULL,
    wave        VARCHAR NOT NULL,
    "rows"      BIGINT NOT NULL,        -- of the file
    PRIMARY KEY (delivery_id, subject, wave)
);

-- One student's answers to one paper.
CREATE TABLE sittings (
    delivery_id INTEGER NOT NULL,
    "row"       BIGINT NOT NULL,        -- the first in the file
    "rows"      BIGINT NOT NULL,        -- more than one in a long file
    student_id  VARCHAR NOT NULL,
    subject     VARCHAR NOT NULL,
    wave        VARCHAR NOT NULL,
    grade       VARCHAR NOT NULL,
    form        VARCHAR,
    attempt     VARCHAR,
    attributes  VARCHAR[],
    codes       BLOB NOT NULL           -- for each column, the answer's place in the header's vocabulary
);

-- Every file that was read, copies included, so that none is read twice. A path's last row counts.
CREATE TABLE files (
    path        VARCHAR NOT NULL,       -- relative to the programme if in its inbox
    sha256      VARCHAR NOT NULL,
    stamp       VARCHAR NOT NULL,       -- size and times when it was last hashed
    delivery_id INTEGER NOT NULL
);

CREATE TABLE withdrawals (
    delivery_id INTEGER PRIMARY KEY,
    reason      VARCHAR NOT NULL,
    withdrawn   TIMESTAMP NOT NULL
);


-- Calibrations: what adds to the bank. Their ids are hashes of their content -----------------------------------

CREATE TABLE calibrations (
    calibration_id VARCHAR PRIMARY KEY,
    kind           VARCHAR NOT NULL CHECK (kind IN ('starting bank', 'groups', 'late items')),
    wave           VARCHAR NOT NULL,    -- empty for a starting bank
    grades         VARCHAR[] NOT NULL,
    delivery_ids   INTEGER[] NOT NULL,  -- whose rows were fitted
    link_record    VARCHAR,             -- JSON: the jackknife over its anchors
    fit_checks     VARCHAR,             -- JSON: item and person fit
    provenance     VARCHAR NOT NULL     -- JSON: rules and software versions, or a starting bank's file
);

CREATE TABLE fits (
    calibration_id VARCHAR NOT NULL,
    fit            VARCHAR NOT NULL,
    method         VARCHAR NOT NULL,
    seed           VARCHAR NOT NULL,    -- a whole number of any size
    fingerprint    VARCHAR NOT NULL
);

CREATE TABLE diagnostics (
    calibration_id VARCHAR NOT NULL,
    fit            VARCHAR NOT NULL,
    parameter      VARCHAR NOT NULL,
    r_hat          DOUBLE,
    ess_bulk       DOUBLE,
    ess_tail       DOUBLE
);

CREATE TABLE attempts (
    calibration_id VARCHAR NOT NULL,
    fit            VARCHAR NOT NULL,
    sampler        VARCHAR NOT NULL,
    steps          INTEGER,
    draws          INTEGER,
    acceptance     DOUBLE,
    divergences    INTEGER,
    r_hat          DOUBLE,
    ess            DOUBLE
);

-- z_k = slope theta + intercepts[k], with D = 1. Within a subject, an item and version always mean one curve.
CREATE TABLE item_versions (
    calibration_id VARCHAR NOT NULL,
    item_id        VARCHAR NOT NULL,
    version        INTEGER NOT NULL,
    field_test     BOOLEAN NOT NULL,
    model          VARCHAR NOT NULL,
    scores         DOUBLE[] NOT NULL,
    slope          DOUBLE NOT NULL,
    intercepts     DOUBLE[] NOT NULL,
    c              DOUBLE NOT NULL,
    d              DOUBLE NOT NULL,
    e              DOUBLE NOT NULL,
    n              BIGINT NOT NULL,
    covariance     DOUBLE[][],
    PRIMARY KEY (calibration_id, item_id, version)
);

-- 95% highest-density intervals of a, b, b1.., c, d and e. Calibrations stored in format 1 have none.
CREATE TABLE intervals (
    calibration_id VARCHAR NOT NULL,
    item_id        VARCHAR NOT NULL,
    version        INTEGER NOT NULL,
    parameter      VARCHAR NOT NULL,
    estimate       DOUBLE NOT NULL,
    low            DOUBLE NOT NULL,
    high           DOUBLE NOT NULL
);

CREATE TABLE populations (
    calibration_id VARCHAR NOT NULL,
    grade          VARCHAR NOT NULL,
    n              BIGINT NOT NULL,
    mean           DOUBLE NOT NULL,
    sd             DOUBLE NOT NULL,
    mean_se        DOUBLE NOT NULL,
    sd_se          DOUBLE NOT NULL,
    PRIMARY KEY (calibration_id, grade)
);

CREATE TABLE anchors (
    calibration_id VARCHAR NOT NULL,
    grade          VARCHAR NOT NULL,
    item_id        VARCHAR NOT NULL,
    against        VARCHAR NOT NULL,    -- 'bank', or another grade of the wave
    shift          DOUBLE,
    gap            DOUBLE,
    p_value        DOUBLE,
    status         VARCHAR NOT NULL CHECK (status IN ('kept', 'dropped'))
);

CREATE TABLE dif (
    calibration_id VARCHAR NOT NULL,
    grade          VARCHAR NOT NULL,
    attribute      VARCHAR NOT NULL,
    item_id        VARCHAR NOT NULL,
    reference      VARCHAR NOT NULL,    -- the attribute's commonest value in the grade
    focal          VARCHAR NOT NULL,
    n_reference    BIGINT NOT NULL,
    n_focal        BIGINT NOT NULL,
    delta          DOUBLE,
    p              DOUBLE,
    category       VARCHAR,
    flagged        BOOLEAN
);

-- Only the draws of formats 1 and 2 are here. Plausible values are now drawn when a release is made.
CREATE TABLE plausible_values (
    calibration_id VARCHAR NOT NULL,
    student_id     VARCHAR NOT NULL,
    grade          VARCHAR NOT NULL,
    draw           INTEGER NOT NULL,
    theta          DOUBLE
);

-- Bayesian p-values. A row is of a grade, an item, a pair of items or a student.
CREATE TABLE predictive (
    calibration_id VARCHAR NOT NULL,
    grade          VARCHAR NOT NULL,
    statistic      VARCHAR NOT NULL,
    item_id        VARCHAR,
    other_item_id  VARCHAR,
    student_id     VARCHAR,
    observed       DOUBLE,
    expected       DOUBLE,
    low            DOUBLE,
    high           DOUBLE,
    p              DOUBLE
);


-- Results: one wave's scores at one time. Releases share those that did not change -----------------------------

CREATE TABLE results (
    result_id    VARCHAR PRIMARY KEY,
    wave         VARCHAR NOT NULL,
    delivery_ids INTEGER[] NOT NULL,
    scoring      VARCHAR NOT NULL,      -- JSON: the rules from marks to scores and levels
    expectations VARCHAR                -- JSON: the results of the Great Expectations suites
);

CREATE TABLE result_groups (
    result_id  VARCHAR NOT NULL,
    grade      VARCHAR NOT NULL,
    settled    INTEGER NOT NULL,        -- students of a later arrival are late
    students   BIGINT NOT NULL,
    item_ids   VARCHAR[] NOT NULL,      -- that count in the score
    versions   INTEGER[] NOT NULL,      -- of those items
    field_test VARCHAR[] NOT NULL,
    PRIMARY KEY (result_id, grade)
);

CREATE TABLE scores (
    result_id    VARCHAR NOT NULL,
    student_id   VARCHAR NOT NULL,
    grade        VARCHAR NOT NULL,
    form         VARCHAR,
    theta        DOUBLE,
    theta_se     DOUBLE,
    scaled_score DOUBLE,
    scaled_se    DOUBLE,
    level        VARCHAR,
    status       VARCHAR NOT NULL,
    answered     INTEGER NOT NULL,
    calibrated   BOOLEAN NOT NULL,      -- these answers are behind the group's mean
    delivery_id  INTEGER NOT NULL,
    "row"        BIGINT NOT NULL
);

-- Every sitting of a result's deliveries is in `scores` or here.
CREATE TABLE set_aside (
    result_id   VARCHAR NOT NULL,
    student_id  VARCHAR NOT NULL,
    grade       VARCHAR NOT NULL,
    delivery_id INTEGER NOT NULL,
    "row"       BIGINT NOT NULL,
    reason      VARCHAR NOT NULL
);

CREATE TABLE conversions (
    result_id    VARCHAR NOT NULL,
    grade        VARCHAR NOT NULL,
    booklet      VARCHAR NOT NULL,
    raw_score    DOUBLE NOT NULL,
    theta        DOUBLE,
    theta_se     DOUBLE,
    scaled_score DOUBLE,
    scaled_se    DOUBLE,
    level        VARCHAR,
    items        VARCHAR NOT NULL
);


-- Gates ---------------------------------------------------------------------------------------------------------

CREATE TABLE gates (
    owner_id VARCHAR NOT NULL,          -- a calibration, a result or a block
    stage    VARCHAR NOT NULL,
    part     VARCHAR NOT NULL,          -- with the last four columns, the scope; a fit's name for convergence
    gate     VARCHAR NOT NULL,
    value    DOUBLE,
    "limit"  DOUBLE,
    verdict  VARCHAR NOT NULL,
    detail   VARCHAR NOT NULL,
    waiver   VARCHAR NOT NULL,          -- the reason, or empty
    wave     VARCHAR,
    grade    VARCHAR,
    item     VARCHAR,
    file     VARCHAR
);

CREATE TABLE blocks (
    block_id VARCHAR PRIMARY KEY,
    subject  VARCHAR NOT NULL,
    wave     VARCHAR NOT NULL,
    step     VARCHAR NOT NULL,          -- JSON: what was tried, and on which release
    inputs   VARCHAR NOT NULL,          -- hash of all that the verdict depends on
    message  VARCHAR NOT NULL,
    blocked  TIMESTAMP NOT NULL
);

-- A waiver covers one gate in one scope, up to the value that was read. Before format 3 scopes were not
-- recorded, so a part that the finding's words did not give is null, and matches anything.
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


-- Releases ------------------------------------------------------------------------------------------------------

CREATE TABLE releases (
    subject         VARCHAR NOT NULL,
    release         INTEGER NOT NULL,
    calibration_ids VARCHAR[] NOT NULL, -- in the order of promotion: an item's last version anchors later waves
    result_ids      VARCHAR[] NOT NULL, -- in the order in which they were scored
    scale_mean      DOUBLE NOT NULL,
    scale_sd        DOUBLE NOT NULL,
    scale_unit      DOUBLE NOT NULL,    -- the reference group's SD of theta
    reference_wave  VARCHAR,            -- null with a starting bank
    reference_grade VARCHAR,
    step            VARCHAR NOT NULL,   -- JSON: what made it, and from which release
    documents       VARCHAR NOT NULL,   -- JSON: the SHA-256 of each of its `documents`
    files           VARCHAR NOT NULL,   -- JSON: the SHA-256 of each file
    created         TIMESTAMP NOT NULL,
    PRIMARY KEY (subject, release)
);

-- A file that another version of the software rebuilds may have other bytes than the one that was lost.
CREATE TABLE repairs (
    subject  VARCHAR NOT NULL,
    release  INTEGER NOT NULL,
    files    VARCHAR NOT NULL,          -- JSON: the SHA-256 of each file from then on
    repaired TIMESTAMP NOT NULL
);

-- programme.yaml, items.csv and forms.csv as they were at each release.
CREATE TABLE documents (
    sha256  VARCHAR PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE history (
    position INTEGER PRIMARY KEY,
    subject  VARCHAR NOT NULL,
    action   VARCHAR NOT NULL CHECK (action IN ('prepared', 'discarded', 'published', 'rolled back', 'resumed')),
    release  INTEGER NOT NULL,
    note     VARCHAR NOT NULL,
    happened TIMESTAMP NOT NULL
);

-- The rows of the history for which Prefect has had its event.
CREATE TABLE announced (
    position INTEGER NOT NULL
);
