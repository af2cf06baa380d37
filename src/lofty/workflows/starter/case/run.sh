# The expensive level. These made-up formulas stand in for your solver: they read flow.cfg, in which
# lofty has filled in the inputs, and write results.json.
set -e
LC_ALL=C awk '
    { input[$1] = $3 }
    END {
        ideal = 0.1097 * input["alpha"] + 12.57 * input["camber"]
        lift = 0.95 * ideal / (1 + (ideal / 2.2) ^ 4) ^ 0.25
        drag = 0.17 / input["Re"] ^ 0.2 + 0.005 * lift ^ 2 + 0.002 * lift ^ 4
        printf "{\"CL\": %.8g, \"CD\": %.8g}\n", lift, drag
    }
' flow.cfg > results.json
