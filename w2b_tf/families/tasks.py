"""The tasks, by the name in an export's card."""

from w2b_tf.families.family import Task
from w2b_tf.families.heatmap.task import DETECTION
from w2b_tf.families.pose.task import POSE

TASKS: dict[str, Task] = {task.name: task for task in (POSE, DETECTION)}
TASKS_BY_FLAG = {task.flag: task for task in TASKS.values()}
