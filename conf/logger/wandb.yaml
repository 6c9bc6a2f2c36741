# curves.csv is always written beside it.
mode: offline   # online, offline or disabled
project: lliediff
entity: null
group: null     # null: the sweep's folder
name: null      # null: what the sweep varies, or the run's folder
