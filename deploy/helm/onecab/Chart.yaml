apiVersion: v2
name: onecab
description: The nodes of one onecab region, on a PostgreSQL and a Redis that you run
version: 0.1.0
