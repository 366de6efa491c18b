groups:
  - name: moorage
    rules:
      - alert: MoorageDown
        expr: up{job="moorage"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Moorage does not answer.
          description: >-
            Agents go on without it for orphan_seconds (an hour by default), but nobody can answer
            them, and then they are stopped. Read the end of the host's log for the cause, and start
            it again. It takes the agents over by itself.

      - alert: MoorageNotReady
        expr: moorage_ready == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Moorage cannot write its store, or is still attaching to agents.
          description: >-
            /readyz gives the cause, which is most often a full disk. Nothing is acknowledged
            meanwhile, and agents' output waits. Free some space; all resumes with no restart.

      - alert: MoorageDiskLow
        expr: moorage_store_free_bytes < 2^30 or moorage_store_free_bytes < moorage_store_size_bytes
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: The store's disk is running out of room.
          description: >-
            Less is free than 1 GiB, or than the copy that `moorage store compact` needs. Free some
            space. To shrink the store, delete old sessions, stop the host with --keep-agents,
            compact, and start it again.

      - alert: MoorageApprovalWaiting
        expr: moorage_approval_oldest_age_seconds > 600
        labels: {severity: page}
        annotations:
          summary: An agent has waited for a person for over 10 minutes.
          description: >-
            `moorage approvals` shows each request with its command or diff, and how to answer it.
            For the lead-up, run `moorage replay SESSION --turn last`.

      - alert: MoorageTurnStalled
        expr: moorage_turns_stalled > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: A turn has been silent for stall_seconds, with no command at work.
          description: >-
            `moorage ls` shows which sessions are working, and `moorage replay SESSION --turn last
            --frames` the last thing that the agent said. The model's provider is the usual cause.
            `moorage interrupt SESSION` ends the turn, and a new message goes on from there.

      - alert: MoorageTurnsFailing
        expr: >-
          sum without (outcome) (increase(moorage_turns_total{outcome=~"failure|unverifiable"}[15m])) > 0
        labels: {severity: page}
        annotations:
          summary: A turn of {{ $labels.agent }} failed.
          description: >-
            The host's log names the session and position in a warning that says "The turn ended".
            `moorage replay SESSION --why POSITION` gives the error and what led to it. A usage
            limit or an expired login fails every session; `moorage doctor` checks the login.

      - alert: MoorageAgentsDying
        expr: sum without (reason) (increase(moorage_agent_exits_total{reason!="stopped"}[15m])) >= 3
        labels: {severity: page}
        annotations:
          summary: Processes of {{ $labels.agent }} keep dying.
          description: >-
            `moorage replay SESSION --kind agent` gives each exit status with the end of stderr.
            Signal 9 usually means that memory ran out: lower unload_delay_seconds, or run fewer at
            once. After five deaths in a row, a session's waiting messages are rejected.

      - alert: MoorageMessagesUndelivered
        expr: >-
          sum without (state) (increase(moorage_submissions_total{state=~"rejected|unknown"}[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A message was rejected, or its delivery was in doubt.
          description: >-
            The host's log names the session, and `moorage replay SESSION --kind message` shows each
            attempt. Most doubts are settled from the agent's history without you. Send a rejected
            message again once its cause is fixed.

      - alert: MoorageActorRestarted
        expr: increase(moorage_actor_restarts_total[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: A session hit a fault in Moorage itself.
          description: >-
            It was restarted from the log, and its agent kept running. This is a bug: report it with
            the traceback from the host's log and a bundle from `moorage export SESSION`.

      - alert: MoorageCommitsSlow
        expr: histogram_quantile(0.99, rate(moorage_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: The store's disk is slow to sync.
          description: >-
            Nothing is shown before it is synced, so every client lags. Look for other load on that
            disk, such as the agents' own builds, or move the data folder to a faster local one.

      - alert: MoorageReviewsFailing
        expr: >-
          sum without (status) (increase(moorage_guardian_reviews_total{status=~"failed|timed_out"}[15m]))
          > 0.2 * sum without (status) (increase(moorage_guardian_reviews_total[15m]))
        labels: {severity: page}
        annotations:
          summary: Over a fifth of the Guardian's reviews give no verdict.
          description: >-
            Those actions wait for a person, or are declined in a headless session.
            `moorage guardian check true` gives the cause, such as a login, a quota or the model's
            name. Answer what waits with `moorage approvals`.

      - alert: MoorageGoalStuck
        expr: increase(moorage_goal_changes_total{status=~"blocked|usage_limited"}[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: A goal has stopped short of its objective.
          description: >-
            `moorage ls` shows which, and `moorage goal show SESSION` says why. Mend the cause, and
            go on with `moorage goal resume SESSION`.

      - alert: MoorageNodeLost
        expr: >-
          moorage_node_up == 0 and moorage_node_agents > 0 or moorage_cluster_connected == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A node with agents, or the whole cluster, cannot be reached.
          description: >-
            `moorage nodes` says which. Start Ray there again, under the same node name. The turns
            go on if that happens within `lost_after_seconds`.

      - alert: MoorageQueuePaused
        expr: moorage_queue_paused{by="host"} == 1
        labels: {severity: page}
        annotations:
          summary: Three tasks in a row failed alike, so nothing new starts.
          description: >-
            `moorage queue` gives the cause, such as a login that has run out. Mend it, run
            `moorage queue resume`, and put the failed tasks back with `moorage retry`.

      - alert: MoorageLandingStuck
        expr: >-
          sum without (state) (increase(moorage_landing_changes_total{state=~"held|needs_person"}[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A task's work cannot land without a person.
          description: >-
            `moorage report` has the reason and the command to go on. If the target branch fails
            its own check, or local changes are in the way, every landing on it waits.

      - alert: MoorageDailyCapNear
        expr: >-
          moorage_spent_today_dollars >= 0.8 * moorage_daily_cap_dollars
          and moorage_spent_today_dollars < moorage_daily_cap_dollars
        labels: {severity: ticket}
        annotations:
          summary: Four fifths of today's cap on spending are used.
          description: >-
            `moorage usage --by session` shows where it went. To allow more, raise `daily_usd`
            under `[spending]` in config.toml.

      - alert: MoorageDailyCapReached
        expr: moorage_spent_today_dollars >= moorage_daily_cap_dollars
        labels: {severity: page}
        annotations:
          summary: Today's cap on spending is reached, so no turn starts.
          description: >-
            Work goes on by itself on the next local day. To go on sooner, raise `daily_usd` under
            `[spending]` in config.toml.

      - alert: MoorageQuotaNearlySpent
        expr: moorage_quota_used_ratio >= 0.9
        labels: {severity: ticket}
        annotations:
          summary: An account has used nine tenths of a rate limit.
          description: >-
            `moorage usage` shows the account, and when the limit is reset. At the limit its queued
            tasks wait. Give new ones a `--fallback` to have another agent take over.
