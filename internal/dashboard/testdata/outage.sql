-- Made-up data: a busy fleet, four minutes into a provider's outage.
SELECT setseed(0.4);
UPDATE providers SET breaker = 'open', cause = 'unavailable', last_error = '503 Service Unavailable: the server is overloaded',
    failing_since = now() - interval '4 minutes', last_error_at = now() - interval '6 seconds', next_probe = now() + interval '100 seconds';
INSERT INTO banks (bank, pending, ingested, gave_up, rejected, facts, unconsolidated, observations) VALUES
    ('support/acme', 212, 48113, 3, 0, 61200, 58, 9120), ('research-agent', 87, 20410, 0, 2, 33018, 31, 4107),
    ('张曼婷', 4, 310, 1, 0, 402, 6, 88), ('John Zhang', 9, 1207, 0, 0, 1533, 12, 260);
INSERT INTO totals (pending, ingested, gave_up, rejected, facts, unconsolidated, observations)
SELECT sum(pending), sum(ingested), sum(gave_up), sum(rejected), sum(facts), sum(unconsolidated), sum(observations) FROM banks;
INSERT INTO operations (bank, kind, retries, not_before, cause, last_error) VALUES
    ('research-agent', 'consolidate', 2, now() + interval '170 seconds', 'unavailable', '503 Service Unavailable: the server is overloaded'),
    ('support/acme', 'extract', 1, now() + interval '95 seconds', 'unavailable', 'no answer within 2m0s'),
    ('张曼婷', 'consolidate', 3, now() + interval '7 minutes', 'unavailable', '502 Bad Gateway');
INSERT INTO tasks (id, kind, bank, created_at, not_before) VALUES
    (nextval('ids'), 'extract', 'support/acme', now() - interval '4 minutes', now() + interval '95 seconds');
INSERT INTO tasks (id, kind, bank, attempts, cause, error, gave_up_at)
SELECT nextval('ids'), kind, bank, attempts, cause, error, now() - ago::interval FROM (VALUES
    (3, 'extract', 'support/acme', 2, 'bad_output', 'the answer is not JSON', '38 minutes'),
    (1, 'extract', '张曼婷', 1, 'refused', '400 Bad Request: content_filter', '5 hours')
) failures (n, kind, bank, attempts, cause, error, ago), generate_series(1, n);
INSERT INTO usage SELECT (now() AT TIME ZONE 'UTC')::date, '', kind, result, calls, input, output, (input * 0.4 + output * 1.6) / 1e6 FROM (VALUES
    ('extract', 'ok', 2841, 3902114, 702480), ('extract', 'bad_output', 9, 12040, 3310), ('extract', 'unavailable', 11, 15201, 0),
    ('consolidate', 'ok', 1203, 2410882, 381207), ('consolidate', 'unavailable', 6, 11830, 0), ('probe', 'unavailable', 8, 0, 0)
) lines (kind, result, calls, input, output);
INSERT INTO activity
SELECT date_trunc('minute', now()) - ago * interval '1 minute', events, events * (0.9 + random() * 0.5), events / 5,
    events * (330 + random() * 90), events * (55 + random() * 25)
FROM (SELECT ago, (75 + 28 * sin(ago / 7.0) + random() * 30)::int AS events FROM generate_series(4, 1440) ago) minutes;
