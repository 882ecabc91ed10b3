"""Labels, baselines and classifiers: does the topology say anything about improvement?"""
