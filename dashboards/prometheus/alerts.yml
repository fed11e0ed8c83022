groups:
  - name: wordtide-health
    rules:
      - alert: WordtideDown
        expr: up{job="wordtide"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "wordtide at {{ $labels.instance }} cannot be scraped"

      # A large backlog that is being worked off is no fault, so the lag must also not be falling.
      - alert: WordtideFallingBehind
        expr: wordtide_lag_bytes > 64 * 1024 * 1024 and deriv(wordtide_lag_bytes[5m]) >= 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} is {{ $value | humanize1024 }}B behind, and not catching up"

      - alert: WordtideInputProblems
        expr: increase(wordtide_input_problems_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} has input problems ({{ $labels.reason }}); see the daemon's log"

      - alert: WordtideCommitsFailing
        expr: increase(wordtide_checkpoint_failures_total[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "wordtide at {{ $labels.instance }} cannot write its state, and has paused reading"

      - alert: WordtideClusterLagging
        expr: wordtide_cluster_lag_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The fleet's counts lack the last {{ $value | humanizeDuration }} of {{ $labels.instance }}"

  # These two are patterns: choose your own words and thresholds.
  - name: wordtide-words
    rules:
      - alert: WordtideWatchedWord
        expr: sum without (source) (rate(wordtide_watched_total[5m])) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.word }} is said {{ $value | humanize }} times a second"

      # No `for`: a burst leaves the shortest window within a minute.
      - alert: WordtideWordTrending
        expr: max_over_time(wordtide_trending_score[5m]) > 100
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.word }} is trending"
