#!/bin/sh
# The two consumer groups, and a consumer in each. apisixctl does not manage these kinds.
set -eu
: "${APISIXCTL_TOKEN:?}" "${FREE_KEY:?}" "${PAID_KEY:?}"

put() {
    curl --silent --show-error --fail --output /dev/null --request PUT --data @- \
        --header "X-API-KEY: $APISIXCTL_TOKEN" \
        "${APISIXCTL_SERVER:-http://127.0.0.1:9180}/apisix/admin/$1"
}

echo '{"plugins": {}}' | put consumer_groups/free
echo '{"plugins": {}}' | put consumer_groups/paid

put consumers <<END
{"username": "trial", "group_id": "free", "plugins": {"key-auth": {"key": "$FREE_KEY"}}}
END

# The budget is on the consumer, so each consumer has one of its own.
put consumers <<END
{"username": "customer", "group_id": "paid", "plugins": {
  "key-auth": {"key": "$PAID_KEY"},
  "ai-rate-limiting": {"instances": [
    {"name": "large", "limit": ${BUDGET:-100000}, "time_window": 86400}
  ]}
}}
END
