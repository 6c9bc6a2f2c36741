format_version: 1
title: "ECA-Diff, Table 2: photos with no reference"
columns: [niqe, brisque]
average: Average
rows:
  - {name: "DICM", overrides: [experiment=eca_table11/full_two_stage], test_folder: DICM}
  - {name: "LIME", overrides: [experiment=eca_table11/full_two_stage], test_folder: LIME}
  - {name: "MEF", overrides: [experiment=eca_table11/full_two_stage], test_folder: MEF}
  - {name: "NPE", overrides: [experiment=eca_table11/full_two_stage], test_folder: NPE}
  - {name: "VV", overrides: [experiment=eca_table11/full_two_stage], test_folder: VV}
notes:
  - "Every row uses the weights trained on LOL-v1, with blind exposure and each photo at its own size."
