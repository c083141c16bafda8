-- Format 2 keeps each calibration's intervals and Bayesian p-values.

CREATE TABLE intervals (
    calibration_id VARCHAR NOT NULL,
    item_id        VARCHAR NOT NULL,
    version        INTEGER NOT NULL,
    parameter      VARCHAR NOT NULL,
    estimate       DOUBLE NOT NULL,
    low            DOUBLE NOT NULL,
    high           DOUBLE NOT NULL
);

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
