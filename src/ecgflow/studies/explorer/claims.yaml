title: The topology explorer
authors: Bao, Liu and Iuricich
about: >-
  TopoEmbedding maps handwritten digits by their loops, and shows why two are near or far. Its
  finding is a picture and has no published score, so the test below is ours.
references:
  - >-
    Bao, Liu and Iuricich. TopoEmbedding, a web tool for the interactive analysis of persistent
    homology. TDA workshop of the SIAM International Conference on Data Mining, 2022.
    arXiv:2204.09783.

conditions:
  protocol:
    - {what: Images, setting: explorer.digits.source, value: mnist}
    - {what: Digits, setting: explorer.digits.examples, must: reach, value: 1000}
    - {what: Distance, setting: explorer.digits.layout.distance, value: image}
  layout:
    - {what: Pixels a side, setting: explorer.digits.layout.cells, value: 10}
    - {what: Deviation, setting: explorer.digits.layout.deviation, value: 0.1}
    - {what: Weight, setting: explorer.digits.layout.weight, value: persistence}
    - {what: Isomap's neighbours, setting: explorer.digits.layout.isomap_neighbours, value: 5}
    - {what: "Always answering “no loop” scores 0.6. Beating that shows structure, not a clean separation."}

claims:
  - title: Isomap separates digits with no loop, one loop (0, 6, 9) and two (8).
    where: {experiment: digits, method: isomap, metric: loop_group_accuracy}
    needs: [protocol]
    remarks: [layout]
    checks:
      - {title: Digits whose neighbours vote for their group, bound: 0.6}
